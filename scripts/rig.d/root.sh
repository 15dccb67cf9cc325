# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The Debian root in which everything is compiled and QEMU runs.
#
# The cache holds one directory for each package list.  Each thing in it is
# made under a lock and a temporary name, renamed when whole, and never changed
# again.  So any number of checkouts can share it, and an interrupted build
# leaves nothing that the next one would trust.

SUITE=trixie
CACHE=${RIG_CACHE:-/var/cache/riofs-rig}

# The host's files that the root gets, as $BOUND_DIR/0 and on.
BOUND_FILES=()
BOUND_DIR=/mnt

root_packages() {
	sed 's/#.*//' "$RIG_LIB/packages" | xargs -n1 | LC_ALL=C sort -u
}

digest() {
	sha256sum | cut -c1-12
}

# cached PATH MAKER...: unless PATH exists, has "MAKER... TEMPORARY" make it.
cached() {
	local path=$1 lock

	shift
	[[ -e $path ]] && return
	exec {lock}>>"$path.lock"
	if ! flock -n "$lock"; then
		say "waiting for another rig, which is making $path"
		flock "$lock"
	fi
	if [[ ! -e $path ]]; then
		rm -rf --one-file-system "$path.partial"
		"$@" "$path.partial"
		mv "$path.partial" "$path"
	fi
	exec {lock}>&-
}

unpack_checkpatch() {
	local root=$1

	chroot "$root" sh -c 'xz -T0 -dc /usr/src/linux-source-*.tar.xz |
		tar -x -C /usr/bin --strip-components=2 --wildcards \
		--no-wildcards-match-slash "*/scripts/checkpatch.pl" \
		"*/scripts/spelling.txt" "*/scripts/const_structs.checkpatch"'
}

make_root() {
	local root=$1 log=${1%/*}/root.log

	install_host_packages mmdebstrap debian-archive-keyring e2fsprogs
	say "building a Debian $SUITE root in ${root%/*}; this takes a few" \
		"minutes, once.  It holds: $(root_packages | xargs)"
	# Its own namespace, so that no mount outlives an interruption.
	INITRD=No unshare --mount mmdebstrap --mode=root --variant=apt \
		--format=directory \
		--include="$(root_packages | paste -sd,)" \
		--aptopt='Acquire::Retries "3"' \
		--dpkgopt=force-unsafe-io \
		--dpkgopt='path-exclude=/usr/share/doc/*' \
		--dpkgopt='path-exclude=/usr/share/man/*' \
		--dpkgopt='path-exclude=/usr/share/locale/*' \
		"$SUITE" "$root" ${RIG_MIRROR:+"$RIG_MIRROR"} \
		</dev/null >"$log" 2>&1 || {
		tail -n 20 "$log" >&2
		die "cannot build the root; $log has the rest.  It needs 5 GB" \
			"of disk and a Debian mirror (RIG_MIRROR=URL names one)"
	}
	mkdir -p "$root"/{src,share,scratch,rig}
	unpack_checkpatch "$root"
}

# bind_files DIR FILE...
bind_files() {
	local dir=$1 file number=0

	shift
	mount -t tmpfs -o mode=755 files "$dir"
	for file; do
		: >"$dir/$number"
		mount --bind "$file" "$dir/$((number++))"
	done
}

# enter_root UID GID GROUPS SHARE FILE... -- COMMAND...
# Needs privilege and a mount namespace of its own.  Does not return.
enter_root() {
	local uid=$1 gid=$2 groups=$3 share=$4 home root kernel name
	local settings=() files=()

	shift 4
	while [[ $1 != -- ]]; do
		files+=("$1")
		shift
	done
	shift
	umask 022
	home=$CACHE/$SUITE-$(root_packages | digest)
	root=$home/root
	mkdir -p "$home"
	cached "$root" make_root
	cached "$home/root.img" make_root_disk "$root"
	cached "$home/scratch.img" make_scratch_disk
	install -d -o "$uid" "$home/user-$uid"

	mount --bind -o ro "$root" "$root"
	mount --rbind /proc "$root/proc"
	mount --rbind /sys "$root/sys"
	mount --rbind /dev "$root/dev"
	mount --bind /tmp "$root/tmp"
	mount --bind "$TOP" "$root/src"
	mount --bind "$home" "$root/rig"
	[[ -z $share ]] || mount --bind "$share" "$root/share"
	((${#files[@]} == 0)) || bind_files "$root$BOUND_DIR" "${files[@]}"

	[[ ! -c /dev/kvm ]] || groups+=,$(stat -c %g /dev/kvm)
	for name in "${!RIG_@}"; do
		settings+=("$name=${!name}")
	done
	kernel=$(ls "$root/usr/lib/modules")
	settings+=("KDIR=/usr/lib/modules/$kernel/build")
	exec chroot "$root" \
		setpriv --reuid="$uid" --regid="$gid" --groups="$groups" \
		env -i -C /src PATH=/usr/sbin:/usr/bin HOME=/tmp LANG=C.UTF-8 \
		TERM="${TERM:-dumb}" "${settings[@]}" RIG_INSIDE=1 "$@"
}

# as_root SUBCOMMAND...: becomes this program again, with privilege and a mount
# namespace of its own.
as_root() {
	local name settings=() sudo=()

	check_host
	for name in "${!RIG_@}" http_proxy https_proxy no_proxy; do
		[[ -z ${!name-} ]] || settings+=("$name=${!name}")
	done
	((EUID == 0)) ||
		sudo=(sudo -p "rig: password of %p, to enter the rig's root: ")
	exec "${sudo[@]}" env "${settings[@]}" \
		unshare --mount "$TOP/scripts/rig" "$@"
}

# in_root SHARE COMMAND...: becomes COMMAND in the root, as the calling user.
in_root() {
	[[ -z ${RIG_INSIDE-} ]] || exec "${@:2}"
	as_root _enter "$(id -u)" "$(id -g)" "$(id -G | tr ' ' ,)" "$1" \
		"${BOUND_FILES[@]}" -- "${@:2}"
}

remove_cache() {
	say "removing the roots in $CACHE"
	rm -rf --one-file-system "${CACHE:?}/$SUITE"-*
}
