"""Tests of a model's own library: what `model compile --abi` writes."""

import os

import pytest


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TILETUNE_DB", raising=False)


@pytest.fixture
def gpu(monkeypatch):
    """Lavapipe, as a phone's GPU with that quirk, under the validation layers."""

    def choose(quirk=""):
        monkeypatch.setenv("VK_ICD_FILENAMES", os.environ["QUIRKY_MANIFEST"])
        monkeypatch.setenv("TILETUNE_TEST_QUIRK", quirk)
        monkeypatch.setenv("TILETUNE_TEST_INTEGRATED", "1")
        monkeypatch.setenv("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")

    return choose
