# CMake requires this file. The stand-in compiler needs no trial.
