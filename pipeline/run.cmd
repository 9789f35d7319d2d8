@echo off
rem As pipeline/run, for Windows.
setlocal
if not defined DVC_ROOT set "DVC_ROOT=."
set "python="
if exist "%DVC_ROOT%\.interpreter" for /f "usebackq delims=" %%p in ("%DVC_ROOT%\.interpreter") do set "python=%%p"
if not exist "%python%" set "python=python"
if exist "%DVC_ROOT%\.venv\Scripts\python.exe" set "python=%DVC_ROOT%\.venv\Scripts\python.exe"
if exist src\labelwarp set "PYTHONPATH=%CD%\src;%PYTHONPATH%"
"%python%" -P -m labelwarp.project.stage %*
