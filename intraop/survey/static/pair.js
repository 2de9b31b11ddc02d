// Plays the two videos in step. Both are fetched whole first: one that stalled would look unsteady.

const videos = [...document.querySelectorAll("video")];
const [left, right] = videos;
const [play, time, status, send] = ["play", "time", "status", "send"].map((id) =>
  document.getElementById(id),
);
const TOLERANCE_S = 0.02;
const JUMP_S = 0.4;

async function load(video) {
  const response = await fetch(video.dataset.source);
  if (!response.ok) throw new Error(response.statusText);
  video.src = URL.createObjectURL(await response.blob());
  await new Promise((resolve, reject) => {
    video.onloadedmetadata = resolve;
    video.onerror = reject;
  });
}

function fail() {
  pause();
  send.disabled = true;
  status.textContent = "The videos could not be played. Reload the page, or try another browser.";
}

function seek(seconds) {
  for (const video of videos) video.currentTime = seconds;
}

function pause() {
  for (const video of videos) video.pause();
  play.textContent = "Play";
}

async function start() {
  seek(videos.some((video) => video.ended) ? 0 : left.currentTime);
  play.textContent = "Pause";
  try {
    await Promise.all(videos.map((video) => video.play()));
    send.disabled = false;
    status.textContent = "Watch as often as you like, then answer.";
  } catch (error) {
    if (error.name !== "AbortError") fail(); // it was paused before it began
  }
}

// The one that lags is hurried, whichever it is, so that neither side is the rougher.
function keepInStep() {
  if (videos.some((video) => video.paused || video.seeking)) return;
  time.value = left.currentTime;
  const lead = left.currentTime - right.currentTime;
  if (Math.abs(lead) > JUMP_S) seek(Math.min(left.currentTime, right.currentTime));
  left.playbackRate = lead < -TOLERANCE_S ? 1.1 : 1;
  right.playbackRate = lead > TOLERANCE_S ? 1.1 : 1;
}

try {
  await Promise.all(videos.map(load));
  time.max = left.duration;
  play.disabled = time.disabled = false;
  status.textContent = "Press Play to watch both videos.";
  play.onclick = () => (left.paused ? start() : pause());
  time.oninput = () => seek(time.valueAsNumber);
  for (const video of videos) {
    video.onerror = fail;
    video.onpause = () => video.paused && pause();
  }
  setInterval(keepInStep, 50);
} catch {
  fail();
}
