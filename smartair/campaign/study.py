"""`Study`: which experiment to run next, and what the experiments so far have shown."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from smartair.arguments import finite
from smartair.blas import one_thread
from smartair.blocks import Array
from smartair.campaign import noise
from smartair.campaign.features import Features
from smartair.campaign.inputs import Inputs, Ranges, sobol
from smartair.campaign.lookahead import look_ahead
from smartair.campaign.model import Data, in_blocks
from smartair.campaign.paper import LEARNING_FUNCTIONS, DistanceKernel, DistanceModel
from smartair.campaign.response import ProfileModel, Tuning
from smartair.campaign.sensitivity import Sensitivity, sobol_indices
from smartair.errors import BadInput, Refused

LEARNERS = ("profile", *LEARNING_FUNCTIONS, "space-filling")
GOALS = ("equivalence", "sensitivity")
MOST_MEASUREMENTS = 500
FARTHEST = 25  # times an input's largest value, beyond which one is taken for a slip of units
POOL = 2048  # points that stand for the whole space


@dataclass(frozen=True)
class Prediction:
    """What is expected at each of n points, in the units of the measurements."""

    thetas: Array  # (n, d)
    probability: Array  # that the expected distance is within the threshold
    distance: Array  # the expected distance from the benchmark, noise included
    distance_error: Array  # its standard error
    interval: Array  # (n, 2), which holds one measured distance 95 times in 100
    profile: Array | None  # (n, heights); None from the learners that model only the distance


class Study:
    """Learns which inputs give a profile that is equivalent to a benchmark, and which inputs matter.

    inputs: a frozen scipy.stats law or a (low, high) pair for each of d inputs.
    benchmark: (repeats, heights) profiles; any vector of measurements can be a profile.
    terrain: turns inputs (n, d) into row heights (n, rows) in metres, upstream first.
    benchmark_height: the benchmark's row heights, one for all or one each; None if it has none.
    initial: how many experiments are laid out before the learner chooses.

    Every answer depends only on these settings and on the experiments told, so a study that is told
    them again carries on where it stopped.
    """

    def __init__(
        self,
        inputs: Sequence[Any],
        benchmark: ArrayLike,
        *,
        terrain: Callable[[Array], Array] | None = None,
        benchmark_height: ArrayLike | None = 0.08,
        learner: str = "profile",
        goal: str = "equivalence",
        initial: int | None = None,
        seed: int = 0,
    ) -> None:
        self._inputs, repeats = Inputs(inputs), _repeats(benchmark)
        self.learner, self.goal = _choice("learner", learner, LEARNERS), _choice("goal", goal, GOALS)
        self._seed = _whole("seed", seed, least=0)
        size = len(self._inputs)
        usual = size + 4 if learner == "profile" else 16 if size < 3 else 27
        self.initial = usual if initial is None else _whole("initial", initial, least=1)
        self.benchmark: Array = repeats.mean(axis=0)
        self.threshold = noise.threshold(repeats)
        self._repeats = (repeats - self.benchmark) / self.threshold
        self._thetas: list[Array] = []
        self._offsets: list[Array] = []  # from the benchmark, in thresholds
        self._pool = self._inputs.at(sobol(POOL, size, seed))
        self._largest = abs(self._pool).max(axis=0)
        height = None if benchmark_height is None else finite("benchmark_height", benchmark_height)
        with one_thread():
            self._features = Features(self._pool, terrain, height)
        self._tunings: dict[int, Tuning | DistanceKernel] = {}
        self._latest: dict[int, ProfileModel | DistanceModel] = {}  # by its tuning, until the next experiment

    @property
    def experiments(self) -> int:
        """How many have been told."""
        return len(self._thetas)

    @one_thread()
    def ask(self) -> Array:
        """The inputs (d,) of the next experiment."""
        if self.experiments < self.initial or self.learner == "space-filling":
            return self._laid_out()
        model = self._model(_last_tuning(self.experiments))
        random = np.random.default_rng([self._seed, self.experiments])
        if isinstance(model, ProfileModel):
            return look_ahead(model, self._inputs, self.goal, random)
        # Fresh candidates, since EIGF and MUSIC never return to a point and would use up a fixed pool.
        pool = self._inputs.at(random.random(self._pool.shape))
        best: Array = pool[LEARNING_FUNCTIONS[self.learner](model, pool).argmax()]
        return best

    def tell(self, theta: ArrayLike, profile: ArrayLike) -> None:
        """Add an experiment, whether or not it was asked for."""
        (point,) = self._points("theta", _vector("theta", theta, len(self._inputs))[None])
        self._offsets.append(self._offset(profile))
        self._thetas.append(point)
        self._latest = {}

    def amend(self, *, ranges: Ranges | None = None, learner: str | None = None) -> None:
        """Keep the inputs to ranges (a pair or None for each), or change the learner. All data are kept."""
        learner = self.learner if learner is None else _choice("learner", learner, LEARNERS)
        if ranges is not None:
            self._inputs.narrow(ranges)
            self._pool = self._inputs.at(sobol(POOL, len(self._inputs), self._seed))
        self.learner, self._tunings, self._latest = learner, {}, {}

    def distance(self, profile: ArrayLike) -> float:
        """How far a measured profile is from the mean of the benchmark."""
        return float(self.threshold * np.linalg.norm(self._offset(profile)))

    @one_thread()
    def probability(self, thetas: ArrayLike) -> Array:
        """The probability (n,) that each of the inputs (n, d) is equivalent to the benchmark."""
        blocks, model = in_blocks(self._points("thetas", thetas)), self._model(self.experiments)
        chance: Array = special.ndtr(np.concatenate([model.belief(block).margin for block in blocks]))
        return chance

    @one_thread()
    def predict(self, thetas: ArrayLike) -> Prediction:
        points, model = self._points("thetas", thetas), self._model(self.experiments)
        blocks = in_blocks(points)
        beliefs = [model.belief(block) for block in blocks]
        distance, error, scatter, margin = np.hstack([astuple(belief) for belief in beliefs])
        profile = None
        if isinstance(model, ProfileModel):
            profile = self.benchmark + self.threshold * np.vstack([model.offsets(block) for block in blocks])
        interval = distance[:, None] + 1.96 * np.outer(np.hypot(error, scatter), [-1, 1])
        distance, error, interval = (self.threshold * each.clip(0) for each in (distance, error, interval))
        return Prediction(points, special.ndtr(margin), distance, error, interval, profile)

    def equivalent_share(self) -> float:
        """The equivalence region's expected share of the inputs' space."""
        return float(self.probability(self._pool).mean())

    def misclassified_share(self) -> float:
        """The expected volume on the wrong side of the boundary, over the equivalence region's volume.

        It is infinite during the starting design and the first 2d + 6 experiments, which are too few to
        show a model its own faults.
        """
        if self.experiments < max(self.initial, 2 * len(self._inputs) + 6):
            return np.inf
        chance = self.probability(self._pool)
        return float(np.minimum(chance, 1 - chance).sum() / max(chance.sum(), 1))

    def validation_points(self, count: int = 5) -> Prediction:
        """Fresh points and their predicted outcomes, by turns in the region and in the shell around it."""
        count = _whole("count", count, least=1)
        random = np.random.default_rng([self._seed, self.experiments, count])
        fresh = self.predict(self._inputs.at(random.random((POOL + 2 * count, len(self._inputs)))))
        order = np.argsort(fresh.distance)
        size = np.clip(np.sum(fresh.probability > 0.5), count, len(order) - count)
        inside, shell = random.permutation(order[:size]), random.permutation(order[size : 2 * size])
        return self.predict(fresh.thetas[np.column_stack([inside[:count], shell[:count]]).ravel()[:count]])

    @one_thread()
    def sensitivity(self) -> Sensitivity:
        """Sobol' indices of the expected distance, with intervals."""
        return sobol_indices(self._model(self.experiments), self._inputs, self._seed)

    def _points(self, name: str, given: ArrayLike) -> Array:
        points, size = finite(name, given), len(self._inputs)
        if points.ndim < 2:
            points = points.reshape((-1, 1) if size == 1 else (1, -1))
        if points.shape[1:] != (size,):
            raise BadInput(f"{name}: needs {size} values to a row, not shape {points.shape}")
        # A slip of units moves most of the points, and a law's long tail only a few.
        if (far := 2 * np.sum(abs(points) > FARTHEST * self._largest, axis=0) > len(points)).any():
            raise BadInput(f"{name}: inputs[{far.argmax()}] is far outside its law; check its units")
        return points

    def _offset(self, profile: ArrayLike) -> Array:
        return (_vector("profile", profile, len(self.benchmark)) - self.benchmark) / self.threshold

    def _laid_out(self) -> Array:
        """The design's next point, or the first after it that has not been run."""
        if self.learner in LEARNING_FUNCTIONS:
            design = self._inputs.stratified(self.initial, self._seed)
        else:
            design = self._inputs.at(sobol(2 * self.experiments + 1, len(self._inputs), self._seed))
        design = np.roll(design, -self.experiments, axis=0)
        told, close = np.reshape(self._thetas, (-1, design.shape[1])), 1e-6 * self._pool.std(axis=0)
        untried = (point for point in design if not (abs(told - point) <= close).all(axis=1).any())
        return np.array(next(untried, design[0]))

    def _model(self, tuned_on: int) -> ProfileModel | DistanceModel:
        """The model of all experiments, with its kernel tuned to the first few."""
        if not self._thetas:
            raise Refused("the study has no experiments yet: tell it one first")
        if tuned_on in self._latest:
            return self._latest[tuned_on]
        data = Data(self._repeats, np.array(self._thetas), np.array(self._offsets))
        if tuned_on not in self._tunings:
            first = data.part(slice(tuned_on))
            if self.learner == "profile":
                self._tunings[tuned_on] = Tuning.tuned(self._features, first)
            else:
                self._tunings[tuned_on] = DistanceKernel.tuned(first, self._pool.std(axis=0))
        tuning = self._tunings[tuned_on]
        model = ProfileModel(tuning, data) if isinstance(tuning, Tuning) else DistanceModel(tuning, data)
        self._latest = {tuned_on: model}
        return model


def _last_tuning(count: int) -> int:
    """Choosing retunes the kernel only when the experiments have grown by about a sixth."""
    tuned = 1
    while (following := tuned + 1 + tuned // 7) <= count:
        tuned = following
    return tuned


def _repeats(benchmark: ArrayLike) -> Array:
    repeats = finite("benchmark", benchmark)
    if repeats.ndim == 1:
        repeats = repeats[:, None]
    if repeats.ndim != 2 or len(repeats) < 3 or not 1 <= repeats.shape[1] <= MOST_MEASUREMENTS:
        raise BadInput(
            f"benchmark: needs 3 or more repeats of 1 to {MOST_MEASUREMENTS} measurements, "
            f"one repeat to a row, not shape {repeats.shape}"
        )
    if not np.ptp(repeats, axis=0).any():
        raise BadInput("benchmark: the repeats are identical, so they set no threshold")
    return repeats


def _vector(name: str, given: ArrayLike, size: int) -> Array:
    values = np.atleast_1d(finite(name, given).squeeze())
    if values.shape != (size,):
        raise BadInput(f"{name}: needs {size} values, not shape {values.shape}")
    return values


def _choice(name: str, given: str, known: tuple[str, ...]) -> str:
    if given not in known:
        raise BadInput(f"{name}: {given!r} is not one of {', '.join(known)}")
    return given


def _whole(name: str, given: object, least: int) -> int:
    if not isinstance(given, Integral) or int(given) < least:
        raise BadInput(f"{name}: must be a whole number, {least} or more, not {given!r}")
    return int(given)
