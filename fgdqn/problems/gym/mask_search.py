"""Finds out by a few random steps where an environment keeps its action masks, and in which form."""

import warnings
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from itertools import islice
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

from fgdqn.core.errors import Refusal
from fgdqn.problems.broken import BadValue, brief
from fgdqn.problems.gym import mask_names, spaces
from fgdqn.problems.gym.action_space import Decoder, parts_of
from fgdqn.problems.gym.making import wrappers
from fgdqn.problems.gym.mask_forms import MEANINGS, Form, MaskForms, Readings, ambiguity
from fgdqn.problems.gym.masks import STANDARD, MaskReader, MaskSource, Place, may_list, name_of, value_at
from fgdqn.problems.gym.remapping import with_own_masks

STEPS = 50
MOST_ROWS = 100  # that are read of a table of masks
UNREADABLE = "a method that cannot be called, or a table by state"
OPTIONAL = "env.mask_optional=true"


@dataclass(frozen=True)
class MaskSettings:
    """What the user has stated."""

    source: MaskSource = MaskSource()  # noqa: RUF009  # it is frozen
    optional: bool = False  # an observation without a mask allows every action


class Found(NamedTuple):
    source: MaskSource | None  # None where the environment has shown no mask
    watched: tuple[Place, ...] = ()  # places that may still show one


class _Sample(NamedTuple):
    text: str  # of the value, for messages
    readings: Readings  # those that allow an action
    fits_a_part: bool = False  # as the mask of one part of the action


def find_masks(env: gymnasium.Env, name: str, settings: MaskSettings) -> Found:
    return _Search(with_own_masks(env, settings.source), name, settings).result()


def refuse_late_mask(env: gymnasium.Env, watched: tuple[Place, ...], observation: Any, info: Any) -> None:
    """For each step of an environment in which the search found no mask, so that the learner stores none."""
    for place in (*watched, *mask_names.clear_entries(info)):
        if (given := value_at(place, env, observation, info)) is None:
            continue
        readings = MaskForms(env.action_space).readings(given, may_list(place)).values()
        if (place in STANDARD or any(map(np.any, readings))) and not any(map(np.all, readings)):
            raise Refusal(
                f"{name_of(place)} is {brief(given)}, but no action mask came in the first {STEPS} steps. Train again "
                f"with env.masks={name_of(place)} {OPTIONAL}, or with env.masks=false if that is no action mask."
            )


class _Search:
    def __init__(self, env: gymnasium.Env, name: str, settings: MaskSettings) -> None:
        self._env, self._name, self._settings = env, name, settings
        self._is_reset: list[bool] = []  # for each observation
        # Samples by the observation's number: from the stated or standard places, and from each other place.
        self._stated: dict[int, _Sample] = {}
        self._samples: dict[Place, dict[int, _Sample]] = defaultdict(dict)
        self._named: set[Place] = set()
        self._ruled_out: set[Place] = set()

    def result(self) -> Found:
        self._play()
        stated = self._settings.source
        if self._stated:
            return Found(self._resolved(stated, self._stated))
        if stated.place is None and (place := self._other_place()):
            warnings.warn(mask_names.adoption(place, self._name), stacklevel=2)
            return Found(self._resolved(replace(stated, place=place), self._samples[place]))
        if self._settings.optional:
            return Found(stated)
        if stated.place:
            raise Refusal(
                f"{self._name} had nothing at {name_of(stated.place)} in {STEPS} steps. Correct env.masks, "
                f"or add {OPTIONAL} if the first mask comes later."
            )
        self._refuse_hidden_mask()
        misfits = {place for place, seen in self._samples.items() if not _all_fit(seen)}
        return Found(None, tuple(sorted(self._named - misfits - self._ruled_out, key=name_of)))

    def _play(self) -> None:
        """Sends only actions that every possible reading allows."""
        parts, allowed, ended = parts_of(self._env.action_space), None, True
        decode = Decoder(self._env.action_space, parts)
        for draw in np.random.default_rng(0).integers(parts.count, size=STEPS):
            is_reset = ended or (allowed is not None and not allowed.any())
            if is_reset:
                (observation, info), ended = self._env.reset(seed=None if self._is_reset else 0), False
            else:
                action = decode(parts.drawn(draw, None if allowed is None else parts.allowed(allowed)))
                observation, _, terminated, truncated, info = self._env.step(action)
                ended = bool(np.any(terminated) or np.any(truncated))
            if not ended:
                shown = self._note(observation, info, is_reset)
                allowed = shown if is_reset or shown is not None else allowed  # a mask may hold until the next one

    def _note(self, observation: Any, info: Any, is_reset: bool) -> np.ndarray | None:
        """Keeps a sample from each place, and gives the actions that the most trusted of them surely allow."""
        moment, stated = len(self._is_reset), self._settings.source
        self._is_reset.append(is_reset)
        reader = MaskReader(self._env, stated)
        if (given := reader.given(observation, info)) is not None:
            sample = _sample(given, reader.readings(observation, info))
            if not sample.readings:
                if not reader.readings(observation, info):
                    reader(observation, info)  # names the fault
                raise BadValue("action mask", given, "allows no action, though the episode goes on")
            self._stated[moment] = sample
            return _surely_allowed([sample])
        if stated.place:
            return None
        now = {}
        for place in self._suggestive_places(info):
            if guess := self._guess(replace(stated, place=place), observation, info):
                self._samples[place][moment] = now[place] = guess
        clear = [sample for place, sample in now.items() if self._is_clear(place) and sample.readings]
        for place, sample in now.items() if not clear else ():
            if not sample.readings and self._must_fit(place):
                raise self._unreadable(place)
            if sample.readings and mask_names.names_forbidden(place):
                raise self._doubt(place, "seems to mark forbidden actions")
        return _surely_allowed(clear or list(now.values()))

    def _guess(self, source: MaskSource, observation: Any, info: Any) -> _Sample | None:
        """A sample from a place that only its name suggests."""
        place, reader = source.places[0], MaskReader(self._env, source)
        try:
            given = reader.given(observation, info)
        except NotImplementedError:
            given = False
        except Exception:  # the user's method may need arguments, or raise anything
            return _Sample(UNREADABLE, {})
        if np.isscalar(given) or getattr(given, "ndim", None) == 0:  # such as info["action_was_valid"]
            self._ruled_out.add(place)
        if given is None or place in self._ruled_out:
            return None
        if mask_names.is_clear(place) and not reader.readings(observation, info) and self._is_by_state(given, place):
            return _Sample(UNREADABLE, {})
        sample = _sample(given, readings := reader.readings(observation, info))
        if readings and not sample.readings and not self._is_clear(place):  # such as an empty list of forbidden actions
            return None
        parts: list[Discrete] = [Discrete(size) for size in set(spaces.part_sizes(self._env.action_space))]
        return sample._replace(fits_a_part=any(MaskForms(part).readings(given) for part in parts))

    def _is_by_state(self, given: Any, place: Place) -> bool:
        """Whether it is a table with a mask for each state."""
        rows = given.values() if isinstance(given, Mapping) else given if isinstance(given, list | np.ndarray) else ()
        forms = MaskForms(self._env.action_space)
        readings = [forms.readings(row, may_list(place)) for row in islice(rows, MOST_ROWS)]
        return all(readings) and _forbids({row: _sample("", each) for row, each in enumerate(readings)})

    def _suggestive_places(self, info: Any) -> list[Place]:
        in_observation = mask_names.suggestive_entries(self._env.observation_space, ("observation",))
        in_info = mask_names.suggestive_entries(info, ("info",))
        places = [*in_observation, *in_info, *mask_names.suggestive_members(self._env)]
        self._named.update(places)
        return [place for place in places if place not in STANDARD]

    def _is_clear(self, place: Place) -> bool:
        return mask_names.is_clear(place) or mask_names.is_tianshou(place, self._env.observation_space)

    def _must_fit(self, place: Place) -> bool:
        """Whether a value that fits no form still restricts the actions. A constant attribute may only name them."""
        samples = self._samples[place].values()
        if not mask_names.names_actions(place):
            is_of_parts = len(spaces.part_sizes(self._env.action_space)) > 1
            return is_of_parts and "mask" in name_of(place).lower() and all(sample.fits_a_part for sample in samples)
        texts = {sample.text for sample in samples}
        is_constant_attribute = place[0] == "env" and len(texts) == 1 and UNREADABLE not in texts
        return not is_constant_attribute and (mask_names.is_clear(place) or "mask" in name_of(place).lower())

    def _other_place(self) -> Place | None:
        """The place that clearly holds the masks, if none of STANDARD does. Any doubt is a refusal."""
        fitting = {place: seen for place, seen in self._samples.items() if _all_fit(seen)}
        clear = [place for place in fitting if self._is_clear(place) and not self._lists_all_actions(place)]
        if not clear:
            for place, seen in self._samples.items():
                if _forbids(seen) and (place in fitting or mask_names.is_clear(place)):
                    raise self._doubt(place, "looks like an action mask")
            return None
        best = max(clear, key=lambda place: len(fitting[place]))
        for place in clear:
            if not all(_can_agree(sample, fitting[best].get(moment)) for moment, sample in fitting[place].items()):
                raise self._doubt(best, f"and {name_of(place)} allow different actions")
        for wrapper in wrappers(self._env):
            if isinstance(wrapper, gymnasium.ActionWrapper):
                raise self._doubt(best, f"looks like an action mask, but {type(wrapper).__name__} changes the actions")
        return best

    def _lists_all_actions(self, place: Place) -> bool:
        """As the attribute `valid_actions = range(n)` does, which is no mask."""
        is_attribute = place[0] == "env" and not callable(self._env.get_wrapper_attr(place[1]))
        return is_attribute and may_list(place) and not _forbids(self._samples[place])

    def _resolved(self, source: MaskSource, samples: dict[int, _Sample]) -> MaskSource:
        """With the one form that fits every sample."""
        if not self._settings.optional and len(samples) < len(self._is_reset):
            self._check_gaps(samples)
        forms: list[Form] = sorted(set.intersection(*(set(sample.readings) for sample in samples.values())))
        if len({tuple(word for word in form if word in MEANINGS) for form in forms}) > 1:
            raise ambiguity(next(iter(samples.values())).text, forms)
        return replace(source, form=(*source.form, *(forms[0] if forms else ())))

    def _check_gaps(self, samples: dict[int, _Sample]) -> None:
        """An observation without a mask allows everything, unless the gaps suggest another meaning."""
        resets = {moment for moment, is_reset in enumerate(self._is_reset) if is_reset}
        repeats = [moment for moment in samples.keys() - resets if _repeats(samples, moment)]
        fillers = {place: seen for place, seen in self._samples.items() if seen.keys() - samples.keys()}
        others = [place for place, seen in fillers.items() if self._is_clear(place) and _forbids(seen)]
        if samples.keys() == set(range(len(self._is_reset))) - resets:
            habit = "from step, but none from reset"
        elif resets <= samples.keys() and not repeats:
            habit = "only from reset or when it changes"
        elif others:
            habit = f"only at some steps, and has {name_of(others[0])} at others"
        else:
            return
        raise Refusal(
            f"{self._name} gives an action mask {habit}. Give one with every observation, "
            f"or add {OPTIONAL} if an observation without a mask allows every action."
        )

    def _refuse_hidden_mask(self) -> None:
        for wrapper in wrappers(self._env):
            inner = wrapper.env.observation_space
            for place in mask_names.suggestive_entries(inner, ("observation",)):
                is_mask = mask_names.is_clear(place) or mask_names.is_tianshou(place, inner)
                if is_mask and place not in self._samples and wrapper.observation_space is not inner:
                    raise Refusal(
                        f"{type(wrapper).__name__} hides the action mask {name_of(place)} of {self._name}. Leave the "
                        'wrapper out, or give the mask as info["action_mask"]. env.masks=false ignores it.'
                    )

    def _doubt(self, place: Place, reason: str) -> Refusal:
        return Refusal(
            f"In {self._name}, {name_of(place)} {reason}. If it marks the allowed actions, add "
            f'env.masks={name_of(place)}. Otherwise give those as info["action_mask"], or add env.masks=false.'
        )

    def _unreadable(self, place: Place) -> Refusal:
        return Refusal(
            f"{self._name} has {name_of(place)}, which cannot be read as a mask of {self._env.action_space}. "
            'Give a 0 or 1 for each action as info["action_mask"], or add env.masks=false to allow every action.'
        )


def _sample(given: Any, readings: Readings) -> _Sample:
    return _Sample(brief(given), {form: allowed for form, allowed in readings.items() if allowed.any()})


def _surely_allowed(samples: list[_Sample]) -> np.ndarray | None:
    masks = [allowed for sample in samples for allowed in sample.readings.values()]
    return reduce(np.logical_and, masks) if masks else None


def _all_fit(samples: dict[int, _Sample]) -> bool:
    return all(sample.readings for sample in samples.values())


def _forbids(samples: dict[int, _Sample]) -> bool:
    """Whether some sample forbids an action, however it is read."""
    return any(sample.readings and not any(map(np.all, sample.readings.values())) for sample in samples.values())


def _can_agree(first: _Sample, second: _Sample | None) -> bool:
    return not second or any((a == b).all() for a in first.readings.values() for b in second.readings.values())


def _repeats(samples: dict[int, _Sample], moment: int) -> bool:
    """Whether the mask at this moment equals the latest one before it."""
    earlier = [sample for before, sample in samples.items() if before < moment]
    return bool(earlier) and _can_agree(earlier[-1], samples[moment])
