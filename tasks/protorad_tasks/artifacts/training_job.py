"""The epoch loop of the training commands and flows, with a checkpoint after every epoch."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from protorad_storage.training_directory import TrainingDirectory
from protorad_tasks.progress import report_progress
from protorad_tasks.training.base_trainer import EpochTrainer


class TrainingJob[TrainerType: EpochTrainer](ABC):
    """A trainer and its output directory. Resumes from the directory's checkpoint, if any."""

    def __init__(
        self, directory: TrainingDirectory, create_trainer: Callable[[], TrainerType]
    ) -> None:
        self._directory = directory
        checkpoint = directory.load_checkpoint()  # fails before the slow trainer construction
        self.trainer = create_trainer()
        if checkpoint:
            self.trainer.load_state_dict(checkpoint)

    @abstractmethod
    def save_model(self) -> None:
        """Write the best epoch's model and delete the checkpoint."""

    def run_epoch(self) -> None:
        trainer = self.trainer
        stage = f"epoch {trainer.epoch + 1}, best {trainer.metric_name} {trainer.best_metric:.3f}"

        def report_fraction(fraction: float) -> None:
            percent = 100 * (trainer.epoch + fraction) / trainer.max_epochs
            report_progress("percent", stage, int(percent), 100)

        trainer.run_epoch(report_fraction)
        self._directory.save_checkpoint(trainer.state_dict())

    def run_epochs(
        self, log: Callable[[str], object], run_epoch: Callable[[TrainingJob], None] = run_epoch
    ) -> None:
        """Run the remaining epochs. A flow passes a Prefect task as `run_epoch`."""
        trainer = self.trainer
        if trainer.epoch:
            log(f"Resuming after epoch {trainer.epoch}.")
        while not trainer.is_finished:
            run_epoch(self)
            metric = trainer.metric_history[-1]
            log(f"Epoch {trainer.epoch}: validation {trainer.metric_name} {metric:.3f}")
