"""The files in which Linux tells a process of its memory."""

MIB = 2**20


def machine(root, held=200, available=8000, swap=0, cgroup="0::/\n", files=()):
    """Sizes are in MiB. `files` are under /sys/fs/cgroup."""
    texts = {
        "proc/self/status": f"Name:\tregretd\nVmRSS:\t{(held + 90) * 1024} kB\nRssAnon:\t{held * 1024} kB\n",
        "proc/meminfo": f"MemFree: 1 kB\nMemAvailable:   {available * 1024} kB\nSwapFree: {swap * 1024} kB\n",
        "proc/self/cgroup": cgroup,
    }
    for name, text in (texts | {f"sys/fs/cgroup/{name}": text for name, text in dict(files).items()}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root
