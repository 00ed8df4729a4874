"""Installs flags/ as tfknn/presets/, which setup.cfg alone cannot say."""

from setuptools import find_namespace_packages, setup

setup(
    packages=[*find_namespace_packages(include=["tfknn", "tfknn.*"]), "tfknn.presets"],
    package_dir={"tfknn.presets": "flags"},
)
