import sys

from divtrack_ros.cli.main import main

sys.exit(main())
