"""Few-shot episode sampling, and a validation split that is grouped by structure."""

import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count

from protorad_schemas.encoder import Passage
from protorad_schemas.errors import InputError
from protorad_schemas.training_config import TrainingConfig, format_stable_repr

# For each class, the indices of its support examples and of its queries.
type Episode = list[tuple[list[int], list[int]]]
# For each class of one task, the indices of its mentions.
type _Task = list[list[int]]


@dataclass(frozen=True)
class LabeledMention:
    passage: Passage
    structure: str  # the anatomy or lesion; validation uses structures that training does not
    classes: Mapping[str, str]  # the class name for each task that has a label

    def __repr__(self) -> str:
        return format_stable_repr(self, "Mention")


def split_by_structure(
    mentions: Sequence[LabeledMention], config: TrainingConfig
) -> tuple[list[LabeledMention], list[LabeledMention]]:
    """Return training and validation mentions, with no structure or sentence in common."""
    mention_counts = Counter(mention.structure for mention in mentions)
    remaining_count = config.validation_share * len(mentions)
    structures = sorted(mention_counts)
    random.Random(config.seed).shuffle(structures)
    # Many rare structures give a better estimate than one frequent one, and cost training less.
    structures.sort(key=lambda structure: mention_counts[structure] > remaining_count / 8)
    held_out: set[str] = set()
    for structure in structures[:-1]:
        if remaining_count <= 0:
            break
        held_out.add(structure)
        remaining_count -= mention_counts[structure]
    validation = [mention for mention in mentions if mention.structure in held_out]
    validation_texts = {mention.passage.text for mention in validation}
    return [m for m in mentions if m.passage.text not in validation_texts], validation


class EpisodeSampler:
    def __init__(
        self, mentions: Sequence[LabeledMention], config: TrainingConfig, split_name: str
    ) -> None:
        self.mentions = mentions
        self._config = config
        self._tasks = _group_by_task(mentions, min_class_size=2)
        if not self._tasks:
            raise InputError(
                f"Too few sentences are left for {split_name}: at least one task needs two classes "
                "of two sentences each. Add sentences or structures, or change `validation_share` "
                f"({config.validation_share})."
            )
        self._mentions_by_text = defaultdict(list)
        for mention in mentions:
            self._mentions_by_text[mention.passage.text].append(mention)

    def sample_episode(self, rng: random.Random) -> Episode:
        """Return indices into `mentions`. A task's weight is the square root of its size."""
        (task,) = rng.choices(self._tasks, [sum(map(len, task)) ** 0.5 for task in self._tasks])
        return self._sample_from_task(task, rng)

    def sample_batch(self, rng: random.Random) -> tuple[list[Passage], list[Episode]]:
        """Return one gradient step's passages, and episodes that index them, the main one first."""
        episode = self.sample_episode(rng)
        batch = [self.mentions[i] for support, queries in episode for i in support + queries]
        indices = count()
        episodes = [[([next(indices) for _ in s], [next(indices) for _ in q]) for s, q in episode]]
        if self._config.side_episodes:
            passages = {mention.passage for mention in batch}
            for text in dict.fromkeys(mention.passage.text for mention in batch):
                batch += [m for m in self._mentions_by_text[text] if m.passage not in passages]
            side_tasks = _group_by_task(batch, min_class_size=6)
            episodes += [self._sample_from_task(task, rng) for task in side_tasks]
        return [mention.passage for mention in batch], episodes

    def _sample_from_task(self, task: _Task, rng: random.Random) -> Episode:
        config = self._config
        sample_size = config.support + config.queries
        episode = []
        for class_indices in rng.sample(task, min(config.ways, len(task))):
            # A small class keeps the support-to-query ratio, so that the two sets stay disjoint.
            sample = rng.sample(class_indices, min(sample_size, len(class_indices)))
            support_count = max(1, len(sample) * config.support // sample_size)
            episode.append((sample[:support_count], sample[support_count:]))
        return episode


def _group_by_task(mentions: Sequence[LabeledMention], min_class_size: int) -> list[_Task]:
    """Return the tasks that have two or more classes of at least `min_class_size` mentions."""
    indices_by_task: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, mention in enumerate(mentions):
        for task_name, class_name in mention.classes.items():
            indices_by_task[task_name][class_name].append(index)
    tasks = (
        [indices for indices in indices_by_class.values() if len(indices) >= min_class_size]
        for indices_by_class in indices_by_task.values()
    )
    return [task for task in tasks if len(task) > 1]
