# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What the rig needs of the machine that it runs on.

say() {
	echo "rig: $*" >&2
}

# Status 125 tells a failure of the rig from that of the command that it runs.
die() {
	say "$@"
	exit 125
}

check_host() {
	[[ $(uname -sm) == "Linux x86_64" ]] ||
		die "this machine is $(uname -sm); the rig needs Linux on x86_64"
	((EUID == 0)) || command -v sudo >/dev/null ||
		die "the rig mounts and enters its root, which needs privilege:" \
			"install sudo, or run it as root"
}

# Installs those of the named packages that are missing.  Needs privilege.
install_host_packages() {
	local package missing=()

	command -v apt-get >/dev/null ||
		die "no apt-get here: the rig needs Debian or Ubuntu"
	for package; do
		[[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>&1) == \
			installed ]] || missing+=("$package")
	done
	((${#missing[@]})) || return 0

	say "installing on this machine: ${missing[*]}"
	apt-get -qq update >&2 ||
		say "apt-get update failed; trying the package lists at hand"
	DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 \
		install --no-install-recommends "${missing[@]}" >&2 ||
		die "cannot install ${missing[*]}: see apt's message above"
}
