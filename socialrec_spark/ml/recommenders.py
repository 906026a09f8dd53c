"""Each algorithm as an Estimator and a Model. Their Params are the algorithm's fields."""

from socialrec_spark.algorithms import (
    bias,
    bpmf,
    erp,
    gpmf,
    means,
    merp,
    nmf,
    pmf,
    popularity,
    rste,
    socialmf,
    somf,
    sorec,
    trustmf,
    trustsvd,
)
from socialrec_spark.algorithms.plus import model as plus
from socialrec_spark.ml.estimator import Recommender
from socialrec_spark.ml.model import RecommenderModel


class SPMFPlusModel(RecommenderModel):
    algorithm_type = plus.SPMFPlus


class SPMFPlus(Recommender):
    """The default: calibrated rating distributions, and rankings from taste, co-consumption and friends."""

    model_type = SPMFPlusModel


class MERPModel(RecommenderModel):
    algorithm_type = merp.MERP


class MERP(Recommender):
    """Matrix factorisation with a social part learnt from each user's graph embedding."""

    model_type = MERPModel


class ERPModel(RecommenderModel):
    algorithm_type = erp.ERP


class ERP(Recommender):
    """An item's mean rating, weighted by each rater's embedding similarity to the user."""

    model_type = ERPModel


class UserMeanModel(RecommenderModel):
    algorithm_type = means.UserMean


class UserMean(Recommender):
    """Each user's mean rating."""

    model_type = UserMeanModel


class ItemMeanModel(RecommenderModel):
    algorithm_type = means.ItemMean


class ItemMean(Recommender):
    """Each item's mean rating."""

    model_type = ItemMeanModel


class BiasModel(RecommenderModel):
    algorithm_type = bias.Bias


class Bias(Recommender):
    """The mean rating, plus shrunken biases of the user and the item."""

    model_type = BiasModel


class PopularityModel(RecommenderModel):
    algorithm_type = popularity.Popularity


class Popularity(Recommender):
    """Ranks by number of ratings, and predicts the mean rating."""

    model_type = PopularityModel


class PMFModel(RecommenderModel):
    algorithm_type = pmf.PMF


class PMF(Recommender):
    """Probabilistic matrix factorisation."""

    model_type = PMFModel


class NMFModel(RecommenderModel):
    algorithm_type = nmf.NMF


class NMF(Recommender):
    """Matrix factorisation with non-negative factors."""

    model_type = NMFModel


class BPMFModel(RecommenderModel):
    algorithm_type = bpmf.BPMF


class BPMF(Recommender):
    """Bayesian PMF, by Gibbs sampling."""

    model_type = BPMFModel


class GPMFModel(RecommenderModel):
    algorithm_type = gpmf.GPMF


class GPMF(Recommender):
    """PMF whose dimensions are gated by a model of what users consume."""

    model_type = GPMFModel


class SoRecModel(RecommenderModel):
    algorithm_type = sorec.SoRec


class SoRec(Recommender):
    """PMF whose user factors also fit the edges."""

    model_type = SoRecModel


class RSTEModel(RecommenderModel):
    algorithm_type = rste.RSTE


class RSTE(Recommender):
    """A blend of the user's own taste and the friends'."""

    model_type = RSTEModel


class SocialMFModel(RecommenderModel):
    algorithm_type = socialmf.SocialMF


class SocialMF(Recommender):
    """PMF that pulls each user toward the mean of the friends."""

    model_type = SocialMFModel


class SoMFModel(RecommenderModel):
    algorithm_type = somf.SoMF


class SoMF(Recommender):
    """PMF that pulls each user toward friends who rate alike."""

    model_type = SoMFModel


class TrustMFModel(RecommenderModel):
    algorithm_type = trustmf.TrustMF


class TrustMF(Recommender):
    """The mean of a truster model and a trustee model."""

    model_type = TrustMFModel


class TrustSVDModel(RecommenderModel):
    algorithm_type = trustsvd.TrustSVD


class TrustSVD(Recommender):
    """SVD++ with the implicit influence of friends."""

    model_type = TrustSVDModel
