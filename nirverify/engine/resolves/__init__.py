"""Intel's boolean-resolve analysis, for hardware on which a comparison defines only the lowest bit."""

from nirverify.engine.resolves.analysis import analyse
from nirverify.engine.resolves.transfers import Status

__all__ = ["Status", "analyse"]
