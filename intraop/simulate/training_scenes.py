"""Endless, varied stills of drawn surgery with their instruments' masks, to train a detector on."""

import cv2
import numpy as np

from intraop.simulate.instruments import KINDS, Pose, draw_instrument, lay_over, project
from intraop.simulate.tissue import blend, paint_tissue, smooth_noise, tissue_colour

_KIND_SHARES = (0.33, 0.17, 0.15, 0.1, 0.08, 0.17)
_MIN_VISIBLE = 0.002
"""An instrument that would cover less of the picture than this is not drawn."""


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


class TrainingScenes:
    """Paints a stock of tissue and instruments once, then composes each scene from it cheaply."""

    def __init__(self, size_px: tuple[int, int], stock: int, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.size_px = width, height = size_px
        self._tissues = [
            paint_tissue(
                rng, (round(1.3 * width), round(1.4 * height)), height * rng.uniform(1, 1.5)
            )
            for _ in range(stock)
        ]
        self._sprites = [
            draw_instrument(rng, str(kind), 28) for kind in rng.choice(KINDS, stock, p=_KIND_SHARES)
        ]
        self._y, self._x = np.indices((height, width), dtype=np.float32)
        self._grain = rng.normal(0, 1, (2 * height, 2 * width, 3)).astype(np.float32)

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, list[float]]:
        """An RGB image, each pixel's instrument (from 1; 0 is none), and their angles (radians)."""
        tissue = self._tissue(rng)
        field = self._field_of_view(rng)
        if rng.random() < 0.4:
            tissue, _ = self._with_lobe(rng, tissue)
        if rng.random() < 0.2:
            tissue = self._with_clutter(rng, tissue)
        image, instances = tissue.copy(), np.zeros(tissue.shape[:2], np.uint8)
        angles_rad: list[float] = []
        work = rng.uniform(0.25, 0.75, 2) * self.size_px
        for _ in range(rng.choice(4, p=[0.04, 0.28, 0.48, 0.2])):
            pose = self._pose(rng, work)
            if self._add_instrument(rng, image, tissue, instances, field, pose):
                angles_rad.append(pose.angle_rad)
        if rng.random() < 0.3:
            image, cover = self._with_lobe(rng, image)
            instances[cover > 0.5] = 0
        if rng.random() < 0.1:
            self._add_thread(rng, image)
        return self._photograph(rng, image, field), instances, angles_rad

    def _tissue(self, rng: np.random.Generator) -> np.ndarray:
        canvas = self._tissues[rng.integers(len(self._tissues))]
        turn = rng.uniform(0, 2 * np.pi)
        linear = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
        linear *= rng.uniform(0.65, 1.25, (2, 1)) * rng.choice([-1, 1], 2)
        if rng.random() < 0.3:  # tissue under tension has long, straight folds
            pull = np.exp(1j * rng.uniform(0, np.pi))
            along = np.array([pull.real, pull.imag])
            linear = 1.3 * linear @ (np.eye(2) - rng.uniform(0.4, 0.8) * np.outer(along, along))
        centre = rng.uniform(0.4, 0.6, 2) * canvas.shape[1::-1]
        warp = np.column_stack([linear, centre - linear @ self.size_px / 2])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        tissue = cv2.warpAffine(
            canvas, warp, self.size_px, flags=flags, borderMode=cv2.BORDER_REFLECT
        )
        # Whatever lies further from the lamp is darker.
        light = np.exp(rng.uniform(0.05, 0.45) * smooth_noise(rng, (16, 12), (2, 1)))
        return _lit(tissue, light * _log_uniform(rng, 0.55, 1.25))

    def _field_of_view(self, rng: np.random.Generator) -> np.ndarray:
        """The image circle's opacity. It is an oval, since pictures are squeezed to one shape."""
        width, height = self.size_px
        if rng.random() < 0.2:
            return np.ones((height, width), np.float32)
        radii = (
            rng.uniform(0.49, 0.52 if rng.random() < 0.7 else 0.62) * width,
            rng.uniform(0.52, 0.95) * height,
        )
        if rng.random() < 0.1:  # the circle was not found, and the frame is not cropped
            radii = 0.8 * radii[0], radii[1]
        x = (self._x[:1] - width * rng.normal(0.5, 0.01)) / radii[0]
        y = (self._y[:, :1] - height * rng.normal(0.5, 0.03)) / radii[1]
        return ((1 - x * x - y * y) * rng.uniform(15, 70)).clip(0, 1)

    def _pose(self, rng: np.random.Generator, work: np.ndarray) -> Pose:
        size = np.array(self.size_px)
        end = (
            work + rng.normal(0, 0.1, 2) * size
            if rng.random() < 0.55
            else rng.beta(1.8, 1.8, 2) * size
        )
        end = end.clip(0.05 * size, 0.95 * size)
        if rng.random() < 0.6:
            angle = rng.choice([0, np.pi]) + rng.normal(0, 0.5)
        else:
            angle = rng.uniform(0, 2 * np.pi)
        if rng.random() < 0.12:  # it runs along the top or the bottom, half out of view
            end[1] = size[1] * (0.5 + rng.choice([-1, 1]) * rng.uniform(0.33, 0.47))
            angle = rng.choice([0, np.pi]) + rng.normal(0, 0.2)
        outward = end / size - 0.5
        # Few instruments cross the whole picture.
        if outward @ [np.cos(angle), np.sin(angle)] > rng.uniform(0, 0.3):
            angle += np.pi
        width = float(np.clip(np.exp(rng.normal(np.log(0.115), 0.5)), 0.04, 0.36)) * size[1]
        steep = rng.random() ** 2
        widening = 0.02 + 0.3 * steep * rng.uniform(0.4, 1)
        return Pose(tuple(end), angle, width, widening, rng.uniform(0.75, 1.15) - 0.4 * steep)

    def _add_instrument(
        self,
        rng: np.random.Generator,
        image: np.ndarray,
        tissue: np.ndarray,
        instances: np.ndarray,
        field: np.ndarray,
        pose: Pose,
    ) -> bool:
        sprite = self._sprites[rng.integers(len(self._sprites))]
        if rng.random() < 0.5:
            sprite = cv2.flip(sprite, 0)
        if pose.width_px < 16:
            sprite = cv2.resize(sprite, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        placed = project(sprite, pose, self.size_px)
        if placed is None or field[int(pose.end_px[1]), int(pose.end_px[0])] < 1:
            return False
        near, rgba = placed
        x, y = self._x[near] - float(pose.end_px[0]), self._y[near] - float(pose.end_px[1])
        cos, sin = float(np.cos(pose.angle_rad)), float(np.sin(pose.angle_rad))
        back = (-cos * x - sin * y) / float(pose.width_px)
        size_px = rgba.shape[1::-1]
        shown = np.ones_like(back)
        if rng.random() < 0.45:  # the end is buried in tissue
            ragged = rng.uniform(0.1, 0.5) * smooth_noise(rng, size_px, (8, 8))
            depth = rng.uniform(0.2, 2.0) * pose.foreshortening
            shown = ((back + ragged - float(depth)) * rng.uniform(2, 10)).clip(0, 1)
        # The hand's end is nearer the lamp, and steel takes on the colour of what is round it.
        gain = _log_uniform(rng, 0.55, 1.4) * np.exp(
            rng.uniform(-0.05, 0.14) * (back.clip(0, 8) - 2)
        )
        around = np.array(cv2.mean(tissue[near])[:3]) + 5
        tint = (around / around.mean()) ** (0.6 * rng.random() ** 2) * (around.mean() / 100) ** 0.4
        gains = [shown * gain * float(share) for share in tint]
        rgba = cv2.multiply(rgba, cv2.merge([*gains, shown]), dtype=cv2.CV_8U)
        seen = (rgba[..., 3] > 127) & (field[near] > 0.5)
        if np.count_nonzero(seen) < _MIN_VISIBLE * field.size:
            return False
        if rng.random() < 0.25:  # wet steel mirrors the tissue, and all but vanishes against it
            mirrored = cv2.cvtColor(cv2.blur(tissue[near], (21, 21)), cv2.COLOR_RGB2RGBA)
            mirrored = cv2.multiply(mirrored, cv2.merge([rgba[..., 3]] * 4), scale=1 / 255)
            share = rng.uniform(0.1, 0.45) * (rng.uniform(3, 7) - back).clip(0.2, 1)
            rgba = blend(rgba, mirrored, share)
        if rng.random() < 0.5:
            rgba = cv2.GaussianBlur(
                rgba, (0, 0), _log_uniform(rng, 0.4, 1.8), None, _log_uniform(rng, 0.4, 1.8)
            )
        if rng.random() < 0.5:
            shadow = cv2.blur(cv2.extractChannel(rgba, 3), (13, 13))
            image[near] = _lit(image[near], 1 - shadow * np.float32(rng.uniform(0, 0.6) / 255))
        image[near] = lay_over(image[near], rgba)
        instances[near][seen] = instances.max() + 1
        return True

    def _with_lobe(
        self, rng: np.random.Generator, image: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """A lobe or band that comes in from the edge, as an instrument would, and its opacity."""
        width, height = self.size_px
        turn = rng.uniform(0, 2 * np.pi)
        cos, sin = float(np.cos(turn)), float(np.sin(turn))
        x, y = (
            self._x[:1] - width * (0.5 + 0.55 * cos),
            self._y[:, :1] - height * (0.5 + 0.55 * sin),
        )
        burnt = rng.random() < 0.35  # so near the lamp that it is white, and out of focus
        along = (cos * x + sin * y) / (height * rng.uniform(0.12, 0.35 if burnt else 0.7))
        across = (sin * x - cos * y) / (height * _log_uniform(rng, 0.15 if burnt else 0.06, 0.8))
        inside = 1 - along * along - across * across
        inside += rng.uniform(0.05, 0.25) * smooth_noise(rng, self.size_px, (6, 5))
        lobe = self._tissue(rng)
        if burnt:
            lobe = cv2.blur(lobe, (15, 15))
            lobe = cv2.convertScaleAbs(lobe, alpha=rng.uniform(1.2, 2.5), beta=rng.uniform(40, 200))
        elif rng.random() < 0.6:  # one smooth organ
            plain = np.clip(255 * tissue_colour(rng) * rng.uniform(0.7, 1.4), 0, 255)
            lobe = blend(lobe, plain, np.full_like(inside, rng.uniform(0.5, 0.85)))
        lobe = _lit(lobe, 1.1 - rng.uniform(0, 0.5) * (1 - 2 * inside).clip(0, 1))
        cover = (inside * rng.uniform(3, 8 if burnt else 20)).clip(0, 1)
        return blend(image, lobe, cover), cover

    def _with_clutter(self, rng: np.random.Generator, tissue: np.ndarray) -> np.ndarray:
        """Things that are grey or shiny and yet are no instruments: clips, a bag, gauze."""
        height = self.size_px[1]
        centre = rng.uniform(0.1, 0.9, 2) * self.size_px
        if rng.random() < 0.5:
            for _ in range(rng.integers(1, 5)):
                start = centre + rng.normal(0, 0.04 * height, 2)
                ends = np.array([start, start + rng.normal(0, 0.05 * height, 2)], np.int32)
                grey = rng.uniform(50, 220)
                cv2.polylines(
                    tissue,
                    [ends],
                    False,
                    (grey, grey, 0.9 * grey),
                    int(rng.integers(1, 4)),
                    cv2.LINE_AA,
                )
            return tissue
        corners = centre + rng.normal(0, rng.uniform(0.1, 0.3) * height, (9, 2))
        cover = np.zeros(tissue.shape[:2], np.float32)
        cv2.fillConvexPoly(cover, cv2.convexHull(corners.astype(np.int32)), rng.uniform(0.4, 1))
        creases = np.abs(smooth_noise(rng, self.size_px, (rng.uniform(2, 14), rng.uniform(2, 14))))
        sheet = cv2.convertScaleAbs(
            np.exp(-3 * creases), alpha=rng.uniform(30, 110), beta=rng.uniform(60, 190)
        )
        return blend(tissue, cv2.merge([sheet] * 3), cv2.blur(cover, (3, 3)))

    def _add_thread(self, rng: np.random.Generator, image: np.ndarray) -> None:
        start, middle, end = rng.uniform(-0.2, 1.2, (3, 2)) * self.size_px
        share = np.linspace(0, 1, 20)[:, None]
        path = (1 - share) ** 2 * start + 2 * share * (1 - share) * middle + share**2 * end
        grey = (rng.uniform(130, 255),) * 3
        cv2.polylines(
            image, [path.astype(np.int32)], False, grey, int(rng.integers(1, 4)), cv2.LINE_AA
        )

    def _photograph(
        self, rng: np.random.Generator, image: np.ndarray, field: np.ndarray
    ) -> np.ndarray:
        """Smoke, focus, colour balance, exposure, vignetting and noise."""
        width, height = self.size_px
        if rng.random() < 0.25:
            smoke = rng.uniform(0.05, 0.4) + rng.uniform(0, 0.15) * smooth_noise(
                rng, self.size_px, (3, 3)
            )
            image = blend(image, rng.uniform(90, 190) * rng.normal(1, 0.03, 3), smoke.clip(0, 0.7))
        if rng.random() < 0.6:
            soft = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.5, 1.3))
            share = rng.uniform(-0.8, 1)  # below zero it sharpens, as camera units do
            image = cv2.addWeighted(soft, share, image, 1 - share, 0)
        saturation = rng.uniform(0.65, 1.3)
        mixing = saturation * np.eye(3) + (1 - saturation) / 3 + rng.normal(0, 0.02, (3, 3))
        image = cv2.transform(image, mixing * rng.normal(1, 0.035, (3, 1)))
        curve = 255 * np.linspace(0, 1, 256) ** _log_uniform(rng, 0.75, 1.4)
        image = cv2.LUT(image, curve.astype(np.uint8))
        x = self._x[:1] / width - rng.normal(0.5, 0.12)
        y = self._y[:, :1] / height - rng.normal(0.5, 0.12)
        fall = rng.uniform(0, 3)
        # The camera's automatic exposure evens out most of the difference between scenes.
        gain = (125 / (np.mean(cv2.mean(image)[:3]) + 10)) ** 0.65 * _log_uniform(rng, 0.65, 1.35)
        light = np.exp(-fall * x * x) * (np.exp(-fall * y * y) * float(gain))
        image = _lit(image, light * field)
        left, top = rng.integers(width), rng.integers(height)
        grain = self._grain[top : top + height, left : left + width]
        return cv2.addWeighted(
            image, 1, grain, rng.uniform(0, 3), rng.uniform(0, 8), dtype=cv2.CV_8U
        )


def _lit(image: np.ndarray, light: np.ndarray) -> np.ndarray:
    """The image times a map of gains, of any size."""
    light = cv2.resize(light.astype(np.float32, copy=False), image.shape[1::-1])
    return cv2.multiply(image, cv2.merge([light] * 3), dtype=cv2.CV_8U)
