# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Debian packages that few runs need.  Each set is fetched on first use, from the
# root's own mirror, and unpacked into the cache; the root stays as it is.

OLD_SUITE=bookworm
EXTRAS=(oldest latest debian12 arm64)

# sources_of SUITE: the root's line for its own suite, made to name that one.
sources_of() {
	sed -n "s/ $SUITE / $1 /p" /etc/apt/sources.list
}

# unpack_packages DIR STATUS SOURCES ARGUMENT...: what "apt-get install
# ARGUMENT..." would add to a system with that dpkg STATUS file.
unpack_packages() {
	local dir=$1 state=$1/apt package link apt

	mkdir -p "$state"/{lists,archives}/partial
	echo "$3" >"$state/sources.list"
	cp "$2" "$state/status"
	apt=(apt-get -qq -o Dir::State="$state" -o Dir::State::status="$state/status"
		-o Dir::Cache="$state" -o Dir::Etc::SourceList="$state/sources.list"
		-o APT::Sandbox::User=root -o Acquire::Languages=none)
	{
		"${apt[@]}" --error-on=any update &&
			"${apt[@]}" install --download-only \
				--no-install-recommends --allow-downgrades "${@:4}"
	} </dev/null >&2 || die "cannot fetch ${*:4}: see apt's message above"

	# Older packages have /lib where newer ones have /usr/lib.
	mkdir -p "$dir/usr/lib"
	ln -s usr/lib "$dir/lib"
	for package in "$state"/archives/*.deb; do
		dpkg-deb --fsys-tarfile "$package" |
			tar -x -C "$dir" --keep-directory-symlink --exclude=./usr/share/doc
	done
	rm -r "$state"
	while read -r link; do
		ln -sfnr "$dir$(readlink "$link")" "$link"
	done < <(find "$dir" -type l -lname '/*')
}

# Leaves "vmlinuz", the headers in "build", and a tree of modules.  The headers
# call for the kernel's own compiler, which is in usr/bin if the root lacks it.
fetch_kernel() {
	local suite=$1 dir=$2 home=${2%.partial} release headers

	unpack_packages "$dir" /var/lib/dpkg/status \
		"$(sources_of $SUITE && sources_of "$suite")" \
		linux-{image,headers}-amd64/"$suite"
	release=$(ls "$dir/usr/lib/modules")
	headers=$dir/usr/src/linux-headers-$release
	ln -sr "$headers" "$dir/build"
	ln -sr "$(find "$dir" -type f -name 'vmlinuz*' -print -quit)" "$dir/vmlinuz"
	sed -i "s|/usr/src/|$home&|" "$headers/Makefile"
	[[ ! -d $dir/usr/lib/gcc ]] ||
		echo "CC := $home/usr/bin/\$(strip \$(CC))" >>"$headers/.kernelvariables"
	depmod -b "$dir" "$release"
}

fetch_oldest() {
	fetch_kernel $OLD_SUITE "$1"
}

fetch_latest() {
	fetch_kernel $SUITE-backports "$1"
}

# A compiler, and a sysroot with all that the program needs.
fetch_debian12() {
	unpack_packages "$1" /dev/null "$(sources_of $OLD_SUITE)" gcc libc6-dev \
		lib{fuse3,ibverbs,rdmacm,uring,lmdb,isal,json-c,ssl}-dev uuid-dev \
		libcurl4-openssl-dev
}

fetch_arm64() {
	unpack_packages "$1" /var/lib/dpkg/status "$(sources_of $SUITE)" \
		gcc-aarch64-linux-gnu
}

announce_and_fetch() {
	say "fetching the packages of \"$1\"; this takes a minute or two, once"
	"fetch_$1" "$2"
}

# use_extra NAME: sets EXTRA to its directory.
use_extra() {
	EXTRA=/rig/user-$EUID/$1-$(declare -f unpack_packages fetch_kernel \
		"fetch_$1" | digest)
	cached "$EXTRA" announce_and_fetch "$1"
}

print_extra() {
	local name

	name=$(one_of fetch "${1-}" "${EXTRAS[@]}")
	[[ -n ${RIG_INSIDE-} ]] || in_root "" scripts/rig fetch "$name"
	use_extra "$name"
	echo "$EXTRA"
}
