"""Train an image-text model on a table of pairs, and write it to an output directory."""

import hashlib
from functools import partial
from pathlib import Path

import polars as pl
import torch

from protorad_schemas.errors import InputError
from protorad_schemas.image_training import ImageTrainingConfig
from protorad_schemas.images import PAIRS, ImageModelMetadata
from protorad_storage.image_files import ImageCache, open_local_image
from protorad_storage.image_models import ImageModelDirectory
from protorad_storage.image_pairs import register_image_model
from protorad_storage.workspace import Workspace
from protorad_tasks.artifacts.image_model import load_image_model
from protorad_tasks.artifacts.training_job import TrainingJob
from protorad_tasks.images.decoding import require_image_libraries
from protorad_tasks.images.dual_encoder import DualEncoder
from protorad_tasks.images.image_reader import ImageReader
from protorad_tasks.images.loading import load_backbone_pair, load_preprocessing
from protorad_tasks.images.model_card import render_image_model_card
from protorad_tasks.images.pairs import add_text_vectors, flag_problem, split_by_patient
from protorad_tasks.images.trainer import ContrastiveTrainer
from protorad_tasks.ingestion.images import load_pairs
from protorad_tasks.progress import report_progress


class ImageTrainingJob(TrainingJob[ContrastiveTrainer]):
    _directory: ImageModelDirectory

    def __init__(
        self,
        pairs_path: Path,
        output_directory: Path,
        config: ImageTrainingConfig,
        workspace: Workspace | None = None,
    ) -> None:
        require_image_libraries()
        if workspace:  # the lake must contain only files that `erase` tracks
            workspace.check_output_path(output_directory, has_identifiers=True)
        self._output_directory = output_directory
        self._workspace = workspace
        rows = load_pairs(pairs_path, "pairs", config.sections, workspace)
        if not rows["report"].count():
            raise InputError("The pairs have no reports. Add a `text` or `impression` column.")
        self.has_patient_ids = bool(rows["patient_id"].count())
        problem = f"the report lacks a required section ({config.sections})"
        rows = flag_problem(rows, pl.col("sentences").list.len() == 0, problem)

        encoder = _load_initial_encoder(config)
        open_file = partial(open_local_image, pairs_path.parent)
        reader = ImageReader(rows, open_file, encoder.preprocessing.size)
        self._cache = ImageCache()
        for row, image in reader:
            self._cache.write_image(row, image)
        # A duplicate with another patient ID could be in both the train and calibration splits.
        is_duplicate = ~pl.col("digest").is_first_distinct()
        rows = flag_problem(reader.get_rows(), is_duplicate, "an earlier row has the same image")
        self.skipped_rows = rows.select("row", "problem").drop_nulls()
        if self.skipped_rows.height == rows.height:
            raise InputError(f"No pair is valid. In row {rows['row'][0]}, {rows['problem'][0]}.")
        rows = rows.filter(pl.col("problem").is_null())
        self.pairs = split_by_patient(rows.select(c for c in PAIRS.columns if c in rows), config)

        fingerprint = hashlib.sha256(repr((config, self.pairs.rows())).encode()).hexdigest()
        super().__init__(
            ImageModelDirectory(output_directory, fingerprint),
            lambda: ContrastiveTrainer(encoder, self.pairs, self._cache.read_image, config),
        )

    def save_model(self) -> None:
        report_progress("pairs", "encoding with the best checkpoint")
        self.trainer.restore_best_weights()
        encoder = self.trainer.encoder
        vectors = encoder.encode_images(map(self._cache.read_image, self.pairs["row"]))
        pairs = add_text_vectors(self.pairs, encoder).with_columns(image_vector=pl.Series(vectors))
        metadata = ImageModelMetadata(
            recipe=self.trainer.config,
            look=encoder.preprocessing,
            losses=self.trainer.metric_history,
        )
        model_card = render_image_model_card(metadata, pairs)
        if self._workspace:
            register_image_model(self._workspace, self._output_directory)
            # Patients may have been erased during training.
            pairs = pairs.filter(~self._workspace.load_erasure_list().matches_row)
        self._directory.save_image_model(
            metadata, encoder.get_components(), encoder.get_head_weights(), pairs, model_card
        )
        self._cache.close()


def _load_initial_encoder(config: ImageTrainingConfig) -> DualEncoder:
    torch.manual_seed(config.seed)
    if config.start_from:
        return load_image_model(config.start_from).encoder
    preprocessing = load_preprocessing(config.vision_backbone, config.size)
    return load_backbone_pair(
        config.text_backbone, config.vision_backbone, preprocessing, config.dimension
    )
