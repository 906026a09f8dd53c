"""The numbers that Chen et al. print in the SPMF-MNAR paper. None of them is ours."""

TABLE_1 = {
    "ciao": {
        "users": 7375,
        "items": 106797,
        "ratings": 280391,
        "ratingDensity": 0.000356,
        "edges": 111781,
        "edgeDensity": 0.002055,
    },
    "epinions": {
        "users": 49289,
        "items": 139738,
        "ratings": 664824,
        "ratingDensity": 0.000097,
        "edges": 487183,
        "edgeDensity": 0.000201,
    },
}
# MAE and RMSE on Ciao, then on Epinions.
_TABLE_2 = {
    "Useravg": (0.7790, 1.0266, 0.9293, 1.2024),
    "PMF": (0.7672, 1.0081, 0.8503, 1.0869),
    "SoRec": (0.7743, 0.9965, 0.8565, 1.0792),
    "RSTE": (0.7679, 1.0323, 0.8732, 1.1093),
    "SocialMF": (0.7583, 0.9924, 0.8537, 1.0764),
    "TrustMF": (0.7635, 0.9781, 0.8519, 1.0676),
    "TrustSVD": (0.7285, 0.9598, 0.8132, 1.0584),
    "GPMF": (0.7511, 0.9830, 0.8321, 1.0712),
    "SPMF-MNAR-nos": (0.7231, 0.9639, 0.8130, 1.0671),
    "SPMF-MNAR": (0.7061, 0.9495, 0.7848, 1.0476),
}
_COLUMNS = (("ciao", "mae"), ("ciao", "rmse"), ("epinions", "mae"), ("epinions", "rmse"))
# By data set, method and metric.
TABLE_2 = {
    (dataset, method, metric): value
    for method, values in _TABLE_2.items()
    for (dataset, metric), value in zip(_COLUMNS, values, strict=True)
}
# The Beta distributions of η0 and η1.
TABLE_3 = {"ciao": ((2.2, 1.8e5), (7.4e3, 1.0)), "epinions": ((25.0, 4.0e5), (3.1e4, 1.0))}
NDCG_GAIN_OVER_NOS = {"ciao": 0.223, "epinions": 0.193}
BEST_C = 0.5
