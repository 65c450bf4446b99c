"""divtrack eval"""

from __future__ import annotations

import json
import math
from argparse import Namespace
from typing import Any

from divtrack_ros.cli.common import print_table, tracker_settings
from divtrack_ros.evaluation.layouts import find_videos
from divtrack_ros.evaluation.metrics import Track, accuracy, honesty, milliseconds
from divtrack_ros.evaluation.peers import make_tracker
from divtrack_ros.evaluation.plots import write_plots
from divtrack_ros.evaluation.replays import compare_replays
from divtrack_ros.evaluation.run import track_trials, track_videos
from divtrack_ros.evaluation.submissions import write_submission
from divtrack_ros.evaluation.trials import recovery


def run(options: Namespace) -> None:
    videos, settings = find_videos(options.folder), tracker_settings(options)
    trackers = {name: make_tracker(name, settings, options.peers) for name in options.trackers or [settings["tracker"]]}
    options.output.mkdir(parents=True, exist_ok=True)
    results: dict[str, list[Track]] = {name: [] for name in trackers}
    entries: dict[tuple[str, str], list[Track]] = {}
    for video, found in zip(videos, track_videos(trackers, videos, options.workers), strict=True):
        for name, track in found.items():
            (entries.setdefault((name, video.server), []) if video.server else results[name]).append(track)
    for (name, server), tracks in entries.items():
        write_submission(path := options.output / f"{name}-{server}.zip", server, tracks)
        print(f"{len(tracks)} videos have no public labels: upload {path} to their server")
    videos = [video for video in videos if not video.server]
    if not videos:
        return
    trials: dict[str, list[Track]] = {}
    for found in track_trials(trackers, videos, options.workers) if options.trials else ():
        for name, track in found.items():
            trials.setdefault(name, []).append(track)
    replays = {name: [tracks] for name, tracks in results.items()}
    for number in range(1, options.replays):
        replayed = list(track_videos(trackers, videos, options.workers, replay_number=number))
        for name, passes in replays.items():
            passes.append([found[name] for found in replayed])

    tables: dict[str, dict[str, dict[str, float]]] = {
        name: {track.name: accuracy([track]) | {"ms": milliseconds([track])} for track in tracks}
        for name, tracks in results.items()
    }
    for name, tracks in trials.items():
        kinds = {kind: [track for track in tracks if track.name == kind] for kind in sorted({t.name for t in tracks})}
        tables[f"{name}, trials"] = {
            kind: {"trials": len(group), "tracking_when_absent": honesty(group)["tracking_when_absent"]}
            | recovery(group)
            for kind, group in (kinds | {"all": tracks}).items()
        }
    tables["honesty"] = {name: honesty([*tracks, *trials.get(name, ())]) for name, tracks in results.items()}
    tables["overall"] = {name: accuracy(tracks) | {"ms": milliseconds(tracks)} for name, tracks in results.items()}
    if options.replays > 1:
        tables["replays"] = compare_replays(replays)
    for title, rows in tables.items():
        print_table(title, rows)
    (options.output / "scores.json").write_text(json.dumps(_without_nan(tables), indent=1))
    write_plots(results, trials, options.output)
    print(f"\nScores and plots are in {options.output}")


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    return None if math.isnan(value) else value
