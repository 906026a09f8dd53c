"""One self-contained HTML page, its plots, and the folder that holds it with its numbers."""

from socialrec_spark.evaluation.report.folder import ReportFolder
from socialrec_spark.evaluation.report.page import Cell, Page
from socialrec_spark.evaluation.report.plots import COLOURS, GREY, plot

__all__ = ["COLOURS", "GREY", "Cell", "Page", "ReportFolder", "plot"]
