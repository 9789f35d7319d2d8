"""Running a training stage in several processes, under torchrun.

These are entry points, which take over their process. torch is imported late: a worker has to switch its
progress bars off first.
"""

import logging
import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from labelwarp.errors import LabelwarpError

# From the launcher to its workers: its process id, and the folder in which they leave their complaints.
_LAUNCHER, _COMPLAINTS = "LABELWARP_LAUNCHER", "LABELWARP_COMPLAINTS"
# The other ranks wait while the first validates, which may compute all of a frozen backbone's features.
_LONGEST_WAIT = timedelta(hours=2)


def is_worker() -> bool:
    return _LAUNCHER in os.environ


def leads_machine() -> bool:
    """Whether this is the one process of its machine that shows progress and writes the outputs."""
    return not is_worker() or os.environ["LOCAL_RANK"] == "0"


def is_needed(processes: int) -> bool:
    return processes > 1 or _several_machines()


def start_workers(script: Sequence[str], processes: int, device_name: str) -> None:
    """Run a Python `script` or `--module`, with its arguments, in that many processes of this machine."""
    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")
    import torch
    from torch.distributed import run as torchrun
    from torch.distributed.elastic.multiprocessing.api import SignalException
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    _require_devices(processes, device_name)
    threads = str(max(1, torch.get_num_threads() // processes))
    os.environ.update(OMP_NUM_THREADS=threads, MKL_NUM_THREADS=threads)
    logging.getLogger("torch.distributed.elastic").setLevel(logging.CRITICAL)
    logging.getLogger("torch.distributed.elastic.multiprocessing.api").setLevel(logging.CRITICAL)
    alone = [] if _several_machines() else ["--standalone", "--local-addr=127.0.0.1"]

    with tempfile.TemporaryDirectory() as folder:
        os.environ.update({_LAUNCHER: str(os.getpid()), _COMPLAINTS: folder})
        options = [*alone, f"--nproc-per-node={processes}", f"--log-dir={folder}"]
        try:
            torchrun.run(torchrun.parse_args([*options, *script]))
        except SignalException as stop:
            sys.exit(128 + stop.sigval)
        except ChildFailedError as failed:
            rank, failure = failed.get_first_failure()
            code = failure.exitcode
            ending = f"was ended by {signal.Signals(-code).name}" if code < 0 else "failed"
            raise LabelwarpError(
                _complaint(Path(folder)) or f"Training process {rank} {ending}. Rerun to resume."
            ) from None
        except torch.distributed.DistError as error:
            raise LabelwarpError(
                f"The machines could not meet ({error}). Check the PET_* variables, and start every machine."
            ) from None


@contextmanager
def joined(device_name: str, work: str) -> Iterator[None]:
    """Join the workers that do the same `work`, for this block. The launcher reports their bad input."""
    threading.Thread(target=_exit_with, args=(int(os.environ[_LAUNCHER]),), daemon=True).start()
    if not leads_machine():
        os.environ["TQDM_DISABLE"] = "1"
        logging.getLogger("labelwarp").setLevel(logging.ERROR)
    import torch

    from labelwarp.research.training.devices import select_device

    # Only the warp is compiled, and its one parameter leaves nothing to split among buckets.
    torch._dynamo.config.optimize_ddp = False
    folder, local_rank = Path(os.environ[_COMPLAINTS]), int(os.environ["LOCAL_RANK"])
    try:
        on_cuda = select_device(device_name).type == "cuda"
        if on_cuda:
            torch.cuda.set_device(local_rank)
        torch.distributed.init_process_group("nccl" if on_cuda else "gloo", timeout=_LONGEST_WAIT)
        works = [work] * torch.distributed.get_world_size()
        torch.distributed.all_gather_object(works, work)
        if len(set(works)) > 1:
            raise LabelwarpError(
                "The machines differ in their stage, settings, data or code. Give each the same commit, "
                "params.yaml and finished stages."
            )
        yield
        torch.distributed.destroy_process_group()
    except (LabelwarpError, OSError) as error:
        (folder / f"{local_rank}.txt").write_text(str(error), encoding="utf-8")
        sys.exit(1)
    except RuntimeError:
        if _complaint(folder):  # the connection to the rank that complained has broken
            sys.exit(1)
        raise


def _several_machines() -> bool:
    return os.environ.get("PET_NNODES", "1") not in ("1", "1:1")


def _require_devices(processes: int, device_name: str) -> None:
    import torch

    from labelwarp.research.training.devices import select_device

    device = select_device(device_name)
    if device.type == "mps":
        raise LabelwarpError("mps is one device. Set processes to 1, or device to cpu.")
    if device.type == "cuda" and processes > (found := torch.cuda.device_count()):
        raise LabelwarpError(
            f"processes is {processes}, and each needs its own GPU. Set it to {found} or less."
        )


def _complaint(folder: Path) -> str:
    return max((file.read_text(encoding="utf-8") for file in folder.glob("*.txt")), key=len, default="")


def _exit_with(launcher: int) -> None:
    """Exit when the launcher does. torchrun detaches its workers, so killing the run would miss them."""
    while os.getppid() == launcher:
        time.sleep(0.2)
    os._exit(1)
