"""Packages the running code as a wheel for workers, from a checkout or from an installation.

An installation has no pyproject.toml, so a build backend cannot make this wheel. Its requirements
are pinned to the launcher's versions, because a codec's version can change the output bytes.
"""

import shutil
import tempfile
import tomllib
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

import tfr_dataset
from transforms.core.project import PACKAGE_NAMES, PROJECT_ROOT

_DISTRIBUTION_NAME = "tfrecord-etl"


def build_wheel(output_directory: Path, extras: Iterable[str]) -> Path:
    """Builds a wheel of this project's packages.

    Args:
        output_directory: The directory to write the wheel to.
        extras: The extras whose requirements the wheel declares as its own.

    Returns:
        The path of the wheel.
    """
    from distlib.wheel import Wheel

    version = tfr_dataset.__version__
    name_and_version = f"{_DISTRIBUTION_NAME.replace('-', '_')}-{version}"
    metadata_lines = ["Metadata-Version: 2.1", f"Name: {_DISTRIBUTION_NAME}", f"Version: {version}"]
    metadata_lines += [f"Requires-Dist: {pin}" for pin in _pin_requirements(extras)]
    with tempfile.TemporaryDirectory() as build_directory:
        for package_name in PACKAGE_NAMES:
            shutil.copytree(
                PROJECT_ROOT / package_name,
                Path(build_directory, package_name),
                ignore=shutil.ignore_patterns("__pycache__"),
                # Does not copy modification times: ZIP rejects those before 1980.
                copy_function=shutil.copyfile,
            )
        dist_info_directory = Path(build_directory, f"{name_and_version}.dist-info")
        dist_info_directory.mkdir()
        (dist_info_directory / "METADATA").write_text("\n".join(metadata_lines) + "\n", "utf-8")
        wheel = Wheel(str(output_directory / f"{name_and_version}-py3-none-any.whl"))
        return Path(wheel.build({"purelib": build_directory}, tags={"pyver": ["py3"]}))


def _pin_requirements(extras: Iterable[str]) -> list[str]:
    """Returns the requirements of the project and of `extras`, at their installed versions."""
    environments = [{"extra": extra} for extra in ("", *extras)]
    pins = set()
    for requirement in map(Requirement, _read_requirements()):
        if requirement.marker and not any(map(requirement.marker.evaluate, environments)):
            continue
        try:
            version = Version(metadata.version(requirement.name))
        except metadata.PackageNotFoundError:
            continue  # The launcher does not have this extra, so the job does not use it.
        extras_suffix = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
        pins.add(f"{requirement.name}{extras_suffix}=={version.public}")
    return sorted(pins)


def _read_requirements() -> list[str]:
    """Returns the `Requires-Dist` values: of pyproject.toml in a checkout, else as installed."""
    pyproject_path = PROJECT_ROOT / "pyproject.toml"
    project = {}
    if pyproject_path.is_file():
        project = tomllib.loads(pyproject_path.read_text("utf-8")).get("project", {})
    if project.get("name") != _DISTRIBUTION_NAME:
        return metadata.requires(_DISTRIBUTION_NAME) or []
    requirements = list(project["dependencies"])
    for extra, extra_requirements in project["optional-dependencies"].items():
        for requirement in extra_requirements:
            separator = "and" if ";" in requirement else ";"
            requirements.append(f"{requirement} {separator} extra == '{extra}'")
    return requirements
