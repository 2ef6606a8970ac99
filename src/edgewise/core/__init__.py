"""A model, the instances to explain, and the games that methods play on them."""

from edgewise.core.explanation import Explanation
from edgewise.core.game import Game
from edgewise.core.predictor import Predictor
from edgewise.core.problem import Problem
from edgewise.core.question import Question

__all__ = ["Explanation", "Game", "Predictor", "Problem", "Question"]
