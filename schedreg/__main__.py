import sys

from schedreg.cli import main

sys.exit(main())
