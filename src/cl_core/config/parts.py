"""How a part of a method enters a step."""

from typing import Any

from pydantic import Field

from cl_core.config.base import Model
from cl_core.config.code import package_fingerprint


class PartSetting(Model):
    class_path: str = Field(alias="class")
    version: int | None = None
    """A converter has none."""
    options: dict[str, Any] = {}
    """The constructor's keyword arguments."""
    code: str | None = None
    """For a plug-in, the fingerprint of its code."""

    @property
    def label(self) -> str:
        """From the class, which is in the key, and not from a name, which the user may change."""
        return self.class_path.rpartition(".")[2]

    @property
    def is_plugin(self) -> bool:
        return not self.class_path.startswith("cl_core.")

    @property
    def is_edited(self) -> bool:
        """A plug-in's code is no longer what its key says."""
        return bool(self.code) and self.code != package_fingerprint(self.class_path.rpartition(".")[0])

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude_none=True)
