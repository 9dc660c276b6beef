import sys

from fgdqn.cli.main import main

sys.exit(main())
