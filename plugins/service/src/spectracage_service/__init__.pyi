from spectracage_service._public import create_app as create_app
from spectracage_service._public import watch as watch
