# Runs in new user, mount and network namespaces, in the image's folder, with a tar of the image's
# configuration and the guest on stdin. Every mount here ends with the namespace.
# Arguments: the disk's size in MB, the firewall's rules, then those of the sandbox init.
set -eu
disk_mb=$1
firewall=$2
shift 2
echo $$
exec > /dev/null

mount -t tmpfs -o mode=755 deskfarm /tmp
mkdir /tmp/layer /tmp/disk /tmp/clean /tmp/desk /tmp/view /tmp/view-upper /tmp/view-work
tar -x -C /tmp/layer

# The image is reached through the working folder, as its path may lead through one that is closed.
mount -t tmpfs -o "size=${disk_mb}m,mode=755" deskfarm /tmp/disk
mkdir -p /tmp/disk/upper /tmp/disk/work /tmp/disk/run/user/1000
mount -t overlay -o userxattr,lowerdir=/tmp/layer:root deskfarm /tmp/clean
mount -t overlay -o userxattr,lowerdir=/tmp/layer:root,upperdir=/tmp/disk/upper,workdir=/tmp/disk/work \
    deskfarm /tmp/desk
# The graders' root, to which the init copies what the agent changed outside its own folders.
mount -t overlay -o userxattr,lowerdir=/tmp/layer:root,upperdir=/tmp/view-upper,workdir=/tmp/view-work \
    deskfarm /tmp/view

# These are plain folders on the same disk, since an overlay cannot rename the image's folders.
cp -a /tmp/clean/home /tmp/disk/home
mkdir -m 1777 /tmp/disk/tmp /tmp/disk/shm
chmod 700 /tmp/disk/run/user/1000

ip link set lo up
printf %s "$firewall" | ip -batch -

exec bwrap --unshare-user --unshare-pid --unshare-ipc --unshare-uts --unshare-cgroup-try \
    --uid 1000 --gid 1000 --hostname desktop --as-pid-1 --new-session --die-with-parent \
    --ro-bind /tmp/clean / --proc /proc --dev /dev --tmpfs /tmp --tmpfs /run --chdir / \
    --bind /tmp/view /run/view --ro-bind /tmp/disk/upper /run/upper \
    --bind /tmp/desk /run/desk \
    --bind /tmp/disk/home /run/desk/home \
    --bind /tmp/disk/tmp /run/desk/tmp \
    --bind /tmp/disk/run /run/desk/run \
    --bind /tmp/disk/shm /run/desk/dev/shm \
    python3 -I -m deskfarm_guest.init.sandbox "$@" < /dev/null
