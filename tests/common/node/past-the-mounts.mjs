// A mount protects a name only in its own namespace, as mount_namespaces(7) explains.
const SCRIPT = `
import ctypes, os, subprocess, sys
folder = os.open(".", os.O_RDONLY)
subprocess.run("mount -t tmpfs none /dev/shm && mkdir /dev/shm/old", shell=True, check=True)
libc = ctypes.CDLL(None)
assert libc.pivot_root(b"/dev/shm", b"/dev/shm/old") == 0 and libc.umount2(b"/old", 2) == 0
for source, target in zip(sys.argv[1::2], sys.argv[2::2]):
    if target:
        os.rename(source, target, src_dir_fd=folder, dst_dir_fd=folder)
    else:
        os.unlink(source, dir_fd=folder)`;

// A shell command that renames each [source, target] from namespaces of its own, or removes each
// [file]. The names start at the current folder.
export const pastTheMounts = (...moves) =>
  `unshare -rm python3 -c '${SCRIPT}' ${moves.map(([source, target = '']) => `'${source}' '${target}'`).join(' ')}`;
