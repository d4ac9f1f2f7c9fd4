import sys

from fastklr._commands.main import main

sys.exit(main())
