"""Draws cost against fleet size."""

import dataclasses
import subprocess
from collections.abc import Sequence
from pathlib import Path

STYLE = """
set terminal svg size 900,400 font 'sans-serif,13' background 'white'
set multiplot layout 1,2 margins 0.07,0.95,0.24,0.89 spacing 0.11
set logscale xy
set grid
set xrange [7000:1400000]
set xtics ('10,000' 1e4, '100,000' 1e5, '1,000,000' 1e6)
set xlabel 'Instances'
set style data linespoints
set key at screen 0.5,0.05 center vertical maxrows 1 Left reverse samplen 2 width -3
"""


@dataclasses.dataclass
class Point:
    series: str
    size: int
    cores: float
    megabytes: float


def draw(points: Sequence[Point], path: Path) -> None:
    names = list(dict.fromkeys(point.series for point in points))
    script = [STYLE]
    for number, name in enumerate(names):
        line = sorted((point.size, point.cores, point.megabytes) for point in points if point.series == name)
        script += [f"$line{number} << END", *(" ".join(map(str, row)) for row in line), "END"]
    for column, title in ((2, "CPU, in cores"), (3, "Bytes sent, in MB/s")):
        lines = (f"$line{i} using 1:{column} linewidth 2 pointtype 7 title '{name}'" for i, name in enumerate(names))
        script += [f"set title '{title}'", "plot " + ", ".join(lines), "unset key"]
    with path.open("w") as file:
        subprocess.run(["gnuplot"], input="\n".join([*script, "unset multiplot\n"]), stdout=file, text=True, check=True)
