"""Running SQL on real engines, on rows that are loaded for the purpose and then dropped."""

from rulecraft.verification.engines.base import Engine, EngineError
from rulecraft.verification.engines.opening import LOCAL_ENGINES, open_engine

__all__ = ["LOCAL_ENGINES", "Engine", "EngineError", "open_engine"]
