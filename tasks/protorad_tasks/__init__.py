"""The pipeline's stages, one package each."""

from protorad_schemas.environment import configure_environment

configure_environment()
