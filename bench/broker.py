"""Benchmarks a remote session on a private RabbitMQ node."""

from .measure import SLOTWISE, run_example


def measure_remote_session() -> None:
    run_example("slotwise-broker-kit", "benchmark", SLOTWISE)
