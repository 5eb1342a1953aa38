"""Intel's boolean-resolve analysis, for hardware on which a comparison defines only the lowest bit."""

from nirverify.analysis.resolves.analysis import analyse
from nirverify.analysis.resolves.transfers import Status

__all__ = ["Status", "analyse"]
