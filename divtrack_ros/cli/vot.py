"""divtrack vot: a tracker for vot-toolkit, which starts it and speaks the TraX protocol."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from divtrack_ros.cli.common import tracker_settings
from divtrack_ros.errors import InvalidSetting
from divtrack_ros.sources import read_image
from divtrack_ros.tracking.tracker import Tracker


def run(options: Namespace) -> None:
    try:
        import trax
    except ImportError as error:
        raise InvalidSetting("this command needs `pip install vot-trax`, which vot-toolkit also brings") from error
    tracker = Tracker(**tracker_settings(options))
    with trax.Server([trax.Region.RECTANGLE], [trax.Image.PATH], tracker_name=tracker.settings.tracker) as server:
        while (request := server.wait()).type != trax.TraxStatus.QUIT:
            image = read_image(Path(request.image["color"].path()))
            if request.type == trax.TraxStatus.INITIALIZE:
                result = tracker.init(image, request.objects[0][0].bounds())
            else:
                result = tracker.update(image)
            server.status([(trax.Rectangle.create(*result.box), {"confidence": result.confidence})])
