"""The steps that chain types are built from."""

from mixbound.sources.building.hastings import metropolis_filter
from mixbound.sources.building.modifiers import lazy, restricted
from mixbound.sources.building.weights import Weights, uniform_law

__all__ = ["Weights", "lazy", "metropolis_filter", "restricted", "uniform_law"]
