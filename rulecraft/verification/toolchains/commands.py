"""How each language's code is built and run, with the optimisation that its users would choose."""

import json
import os
import shlex
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from rulecraft.errors import UnsupportedError

Command = list[str]

# Nothing is fetched or reported, and .NET runs without the ICU library.
ENVIRONMENT = {
    "GOPROXY": "off",
    "GOTOOLCHAIN": "local",
    "GOWORK": "off",
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
}


class Toolchain(NamedTuple):
    """`build` takes the folder and the source files. `{}` in `model_file` is the model's name."""

    programs: Callable[[], Sequence[str]]
    naming_option: str | None
    model_file: str
    driver_file: str
    driver_template: str
    build: Callable[[Path, list[str]], list[Command]]
    run: Callable[[Path], Command]
    project_files: tuple[tuple[str, str], ...] = ()
    # Whether the code takes only rows in which each input has its own type.
    is_typed: bool = False


def _c_compiler() -> Command:
    return shlex.split(os.environ.get("CC", "")) or ["cc"]


def _build_c(folder: Path, sources: list[str]) -> list[Command]:
    flags = ["-std=c99", "-O2", "-Wall", "-Wextra", "-pedantic"]
    flags += shlex.split(os.environ.get("CFLAGS", ""))
    return [[*_c_compiler(), *flags, "-o", "driver", *sources, "-lm"]]


def _build_csharp(folder: Path, sources: list[str]) -> list[Command]:
    """Calls the SDK's compiler itself. `dotnet build` is slow, and may ask the network."""
    listing = subprocess.run(
        ["dotnet", "--list-sdks"],
        capture_output=True,
        text=True,
        env=ENVIRONMENT | dict(os.environ),
    )
    if listing.returncode or not listing.stdout.strip():
        raise UnsupportedError("Running C# needs the .NET SDK, and dotnet lists none.")
    version, _, place = listing.stdout.strip().splitlines()[-1].partition(" ")
    sdks, major = Path(place.strip("[]")), version.split(".")[0]
    packs = sorted(sdks.parent.glob(f"packs/Microsoft.NETCore.App.Ref/{major}.*/ref/net*"))
    if not packs:
        raise UnsupportedError(f"Running C# needs the reference assemblies of .NET {major}.")
    framework = {"name": "Microsoft.NETCore.App", "version": f"{major}.0.0"}
    settings = json.dumps({"runtimeOptions": {"framework": framework}})
    (folder / "Driver.runtimeconfig.json").write_text(settings)
    flags = ["-nologo", "-optimize", "-warn:9999", "-langversion:10", "-out:Driver.dll"]
    flags += [f"-reference:{assembly}" for assembly in packs[-1].glob("*.dll")]
    return [["dotnet", str(sdks / version / "Roslyn" / "bincore" / "csc.dll"), *flags, *sources]]


def _build_typescript(folder: Path, sources: list[str]) -> list[Command]:
    *models, _driver = sources
    return [
        ["tsc", "--strict", "--target", "es2020", "--module", "es2020", "--skipLibCheck", *models]
    ]


_NODE = Toolchain(
    programs=lambda: ["node"],
    naming_option=None,
    model_file="{}.js",
    driver_file="driver.js",
    driver_template="code/javascript/driver.j2",
    build=lambda folder, sources: [],
    run=lambda folder: ["node", "driver.js"],
    project_files=(("package.json", '{"type": "module"}'),),
)

# Python runs in this process, and needs none.
TOOLCHAINS = {
    "c": Toolchain(
        programs=lambda: _c_compiler()[:1],
        naming_option="name",
        model_file="{}.c",
        driver_file="driver.c",
        driver_template="code/c/driver.j2",
        build=_build_c,
        run=lambda folder: [str(folder / "driver")],
        is_typed=True,
    ),
    "csharp": Toolchain(
        programs=lambda: ["dotnet"],
        naming_option="name",
        model_file="{}.cs",
        driver_file="Driver.cs",
        driver_template="code/csharp/driver.j2",
        build=_build_csharp,
        run=lambda folder: ["dotnet", "Driver.dll"],
    ),
    "go": Toolchain(
        programs=lambda: ["go"],
        naming_option="package",
        model_file="{}/model.go",
        driver_file="driver.go",
        driver_template="code/go/driver.j2",
        build=lambda folder, sources: [["go", "build", "-buildvcs=false", "-o", "driver", "."]],
        run=lambda folder: [str(folder / "driver")],
        is_typed=True,
        project_files=(("go.mod", "module driver\n\ngo 1.18\n"),),
    ),
    "java": Toolchain(
        programs=lambda: ["javac", "java"],
        naming_option="name",
        model_file="{}.java",
        driver_file="Driver.java",
        driver_template="code/java/driver.j2",
        build=lambda folder, sources: [["javac", "-Xlint:all", "-d", "classes", *sources]],
        run=lambda folder: ["java", "-cp", "classes", "Driver"],
    ),
    "javascript": _NODE,
    "typescript": _NODE._replace(
        programs=lambda: ["tsc", "node"], model_file="{}.ts", build=_build_typescript
    ),
}
