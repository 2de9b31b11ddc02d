import http.client
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from urllib.parse import urlencode, urljoin

import numpy as np
import pytest

from intraop.datamodel.errors import InputError
from intraop.survey import preferences, read_votes
from intraop.survey.store import QUESTIONS

pytest.importorskip("flask")

from intraop.survey.app import create_app

PERSON = {"experience_years": 7, "title": "Attending surgeon"}


def choice(position, side="left"):
    return {"position": position, **dict.fromkeys(QUESTIONS, side)}


@pytest.fixture
def client(survey):
    return create_app(survey.database.parent).test_client()


def registered(survey, client):
    link = f"/s/{survey.invite(1)[0]}/"
    assert client.post(f"{link}register", data=PERSON).status_code == 303
    return link


def test_a_respondent_resumes_and_cannot_answer_twice(survey, client):
    link = registered(survey, client)
    assert client.post(f"{link}answer", data=choice(1)).status_code == 303
    assert client.post(f"{link}answer", data=choice(1)).status_code == 303  # a double click
    assert client.post(f"{link}answer", data=choice(1, "right")).status_code == 409
    client.post(f"{link}register", data=PERSON | {"experience_years": 1})
    assert "Pair 2 of 4" in create_app(survey.database).test_client().get(link).text
    assert urljoin(link[:-1], client.get(link[:-1]).location) == link
    assert survey.votes().side.tolist() == ["left"] * 3
    assert set(survey.votes().experience_years) == {7}
    assert read_votes(survey.database, finished_only=True).empty
    for position in (2, 3, 4):
        client.post(f"{link}answer", data=choice(position))
    assert "Thank you" in client.get(link).text
    assert client.post(f"{link}answer", data=choice(5)).status_code == 404
    assert len(read_votes(survey.database, finished_only=True)) == 12


def test_bad_forms_store_nothing(survey, client):
    link = f"/s/{survey.invite(1)[0]}/"
    assert client.post(f"{link}answer", data=choice(1)).status_code == 404
    for change in ({"experience_years": "many"}, {"experience_years": 200}, {"title": "<b>"}):
        assert client.post(f"{link}register", data=PERSON | change).status_code == 400
    client.post(f"{link}register", data=PERSON)
    for form, status in [
        (choice(2), 404),
        (choice("one"), 404),
        (choice(1, "both"), 400),
        ({"position": 1, "accuracy": "left"}, 400),
        (choice(1) | {"note": "x" * 20_000}, 413),
    ]:
        assert client.post(f"{link}answer", data=form).status_code == status
    assert survey.votes().empty


def test_nothing_is_served_without_an_invitation(survey, client):
    link = registered(survey, client)
    clip = survey.pairs().left_clip[0]
    for path in ["/", "/s/1/", "/s/1/1-left.mp4", f"/clips/{clip}", f"{link}survey.sqlite"]:
        assert client.get(path).status_code == 404
    assert client.get(f"{link}2-left.mp4").status_code == 404


def test_pages_reveal_neither_the_method_nor_others_answers(survey, client):
    links = [registered(survey, client) for _ in range(4)]
    assert survey.respondents().version.value_counts().tolist() == [2, 2]
    for position in range(1, 5):
        pages = set()
        for link, side in zip(links, ["left", "right"] * 2, strict=True):
            pages.add(client.get(link).text)
            headers = []
            for shown in ("left", "right"):
                with client.get(f"{link}{position}-{shown}.mp4") as clip:
                    assert clip.mimetype == "video/mp4"
                    headers.append(dict(clip.headers) | {"Content-Length": "", "Date": ""})
            assert headers[0] == headers[1]
            client.post(f"{link}answer", data=choice(position, side))
        (page,) = pages
        assert not any(word in page.lower() for word in ("hotspot", "tips", "original"))


def test_a_missing_clip_shows_before_anyone_comes(survey):
    next((survey.database.parent / "clips").iterdir()).unlink()
    with pytest.raises(InputError, match="clip is missing"):
        create_app(survey.database)


def fill_in(address, token, sides, accepted):
    """Answer as a browser would, and report each answer that the server accepts."""
    with closing(
        http.client.HTTPConnection(address.removeprefix("http://"), timeout=120)
    ) as server:

        def send(method, path, form=None):
            headers = {"Content-Type": "application/x-www-form-urlencoded"}
            server.request(method, f"/s/{token}/{path}", form and urlencode(form), headers)
            response = server.getresponse()
            response.read()
            return response.status

        assert send("POST", "register", PERSON) == 303
        for position, side in enumerate(sides, 1):
            assert send("GET", f"{position}-left.mp4") == 200
            assert send("POST", "answer", choice(position, side)) == 303
            accepted(position, side)


def crowd(survey, address, sides, kill=None):
    """Everyone at once. `kill` is called when 40 answers have been accepted."""
    accepted, gate = set(), threading.Barrier(len(sides))

    def respond(person):
        def note(position, side):
            accepted.add((person.respondent, position, side))
            if kill and len(accepted) >= 40:
                kill()

        gate.wait()
        with suppress(*((OSError, http.client.HTTPException) if kill else ())):
            fill_in(address, person.token, sides[person.Index], note)

    with ThreadPoolExecutor(len(sides)) as pool:
        list(pool.map(respond, survey.respondents().itertuples()))
    return accepted


def stored(survey):
    answers = survey.votes().groupby(["respondent", "position", "side"]).size()
    assert (answers == 3).all()
    return set(answers.index)


SIDES = np.random.default_rng(0).choice(["left", "right"], (30, 4)).tolist()


def test_thirty_respondents_at_once_lose_nothing(survey, start_server):
    survey.invite(30)
    accepted = crowd(survey, start_server()[1], SIDES)
    assert len(accepted) == 120
    assert stored(survey) == accepted
    assert survey.respondents().version.value_counts().tolist() == [15, 15]


def test_killing_the_server_loses_no_accepted_answer(survey, start_server):
    survey.invite(30)
    process, address = start_server()
    accepted = crowd(survey, address, SIDES, process.kill)
    process.wait()
    assert 40 <= len(accepted) < 120
    assert stored(survey) >= accepted
    everything = crowd(survey, start_server()[1], SIDES)
    assert stored(survey) == everything


BRIGHTNESS = """videos => videos.map(video => {
    const context = new OffscreenCanvas(160, 90).getContext("2d");
    context.drawImage(video, 0, 0);
    return context.getImageData(80, 45, 1, 1).data[0];
})"""


def test_a_browser_completes_a_questionnaire(survey, start_server):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    link = f"{start_server()[1]}/s/{survey.invite(1)[0]}/"
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, timeout=120_000)
        page = browser.new_page()
        page.set_default_timeout(120_000)
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(link)
        page.get_by_label("Years of surgical experience").fill("12")
        page.get_by_label("Professional title").select_option("Senior surgeon")
        page.get_by_role("button", name="Start").click()
        for position in range(1, 5):
            page.get_by_text(f"Pair {position} of 4").wait_for()
            if position == 3:
                page.goto(link)
            assert page.locator("#send").is_disabled()
            page.get_by_role("button", name="Play").click()
            page.get_by_text("Watch as often").wait_for()
            page.get_by_role("button", name="Play").wait_for()  # they have played to the end
            videos = page.locator("video")
            times_s = videos.evaluate_all("videos => videos.map(video => video.currentTime)")
            assert min(times_s) > 0.5 and np.ptp(times_s) < 0.45
            darker = int(np.argmin(videos.evaluate_all(BRIGHTNESS)))
            for question, side in zip(QUESTIONS, [darker, 1 - darker, 0], strict=True):
                page.locator(f"input[name={question}]").nth(side).check()
            page.get_by_role("button", name="Send and continue").click()
        page.get_by_text("Thank you").wait_for()
        browser.close()
    assert not errors
    table = preferences(read_votes(survey.database))
    assert table.votes.tolist() == [2, 0, 1] * 2
    assert table.total.tolist() == [2] * 6
