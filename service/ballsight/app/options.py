"""What a user chooses beside the source, and the settings that follow from it."""

from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path

from ballsight.common.addresses import is_address
from ballsight.config.settings import Settings
from ballsight.config.settings_file import load_settings


def is_recording(source: str) -> bool:
    return source.lower().endswith(".mcap") and not is_address(source)


@dataclass(frozen=True)
class Options:
    config: Path | None = None
    device: str = "auto"
    search: str | None = None
    detector: str | None = None
    predictor: str | None = None

    @classmethod
    def of(cls, arguments: Namespace) -> Options:
        return cls(**{name: value for name, value in vars(arguments).items() if name in cls.__annotations__})

    def settings_for(self, source: str = "") -> Settings:
        """Those of the settings file, or without one a recording's own."""
        if self.config or not is_recording(source):
            return self.applied_to(load_settings(self.config))
        from ballsight.record.reader import Recording  # MCAP is slow to load

        return self.applied_to(Recording(Path(source)).settings)

    def applied_to(self, settings: Settings) -> Settings:
        if self.detector and self.detector != settings.detector.name:
            # A model in the file is for the detector that the file names, if it names one.
            model = None if "name" in settings.detector.model_fields_set else settings.detector.model
            settings = settings.with_keys("detector", name=self.detector, model=model)
        return settings.with_keys("predictor", name=self.predictor) if self.predictor else settings
