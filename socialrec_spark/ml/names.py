"""The estimator behind each `--algorithm`. This file imports nothing, so that `--help` is quick."""

ESTIMATORS = {
    "spmf-plus": "SPMFPlus",
    "spmf": "SPMF",
    "spmf-nos": "SPMF",
    "merp": "MERP",
    "erp": "ERP",
    "user-mean": "UserMean",
    "item-mean": "ItemMean",
    "bias": "Bias",
    "popularity": "Popularity",
    "pmf": "PMF",
    "nmf": "NMF",
    "bpmf": "BPMF",
    "gpmf": "GPMF",
    "sorec": "SoRec",
    "rste": "RSTE",
    "socialmf": "SocialMF",
    "somf": "SoMF",
    "trustmf": "TrustMF",
    "trustsvd": "TrustSVD",
}
DEFAULT = "spmf-plus"
WITHOUT_GRAPH = {"spmf-nos"}  # these leave out a graph that their estimator would use
