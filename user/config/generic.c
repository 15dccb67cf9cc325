// SPDX-License-Identifier: GPL-2.0
#include "user/config/generic.h"

#include <strings.h>

enum effect {
	/* It is for mount(8) or systemd, or asks for what is true anyway. */
	NO_EFFECT,
	MAY_BE_MISSING,
	WANTS_ATIME,
	WANTS_NO_ATIME,
	REFUSED,
};

struct generic {
	const char *name;
	enum effect effect;
	bool has_value; /* it may have one */
	const char *reason; /* for a refusal */
};

#define FLAG(name, effect) { name, effect, false, NULL }
#define PLAIN(name) FLAG(name, NO_EFFECT)
#define VALUED(name) { name, NO_EFFECT, true, NULL }
#define REFUSE(name, reason) { name, REFUSED, true, reason }

#define NO_LABELS "a mount takes no SELinux label; leave it out"

static const struct generic generics[] = {
	PLAIN("defaults"),
	PLAIN("auto"),
	PLAIN("noauto"),
	PLAIN("_netdev"),
	FLAG("nofail", MAY_BE_MISSING),
	VALUED("comment"),
	VALUED("user"),
	PLAIN("nouser"),
	PLAIN("users"),
	PLAIN("nousers"),
	PLAIN("owner"),
	PLAIN("noowner"),
	PLAIN("group"),
	PLAIN("nogroup"),
	PLAIN("silent"),
	PLAIN("loud"),
	PLAIN("default_permissions"),

	FLAG("atime", WANTS_ATIME),
	FLAG("diratime", WANTS_ATIME),
	FLAG("relatime", WANTS_ATIME),
	FLAG("noatime", WANTS_NO_ATIME),
	PLAIN("nodiratime"),
	PLAIN("norelatime"),
	PLAIN("nostrictatime"),
	REFUSE("strictatime",
	       "reading never changes a file's times; give noatime"),
	PLAIN("lazytime"),
	PLAIN("nolazytime"),

	PLAIN("async"),
	REFUSE("sync",
	       "the fast path cannot make all writes synchronous; open files with O_SYNC"),
	REFUSE("dirsync",
	       "a power cut can undo the last change of a name; fsync the directory"),

	PLAIN("nomand"),
	REFUSE("mand", "locks are advisory; leave it out"),
	PLAIN("noiversion"),
	REFUSE("iversion", "inodes have no change counter; leave it out"),
	PLAIN("symfollow"),
	REFUSE("nosymfollow", "set it on a bind mount instead"),
	REFUSE("remount",
	       "a mount's options are fixed; unmount, and mount again"),
	REFUSE("allow_other",
	       "a mount by root is open to all users, and any other only to its owner; leave it out"),
	REFUSE("context", NO_LABELS),
	REFUSE("fscontext", NO_LABELS),
	REFUSE("defcontext", NO_LABELS),
	REFUSE("rootcontext", NO_LABELS),
};

static const struct generic *find(const char *name)
{
	static const struct generic extension = VALUED("x-");

	if (!strncasecmp(name, extension.name, strlen(extension.name)))
		return &extension;
	for (size_t i = 0; i < ARRAY_SIZE(generics); i++)
		if (!strcasecmp(generics[i].name, name))
			return &generics[i];
	return NULL;
}

bool config_is_generic(const char *name)
{
	return find(name);
}

int config_apply_generic(struct parser *parser,
			 const struct config_setting *setting)
{
	const struct generic *generic = find(setting->key);
	struct mount_options *mount = &parser->config->mount;

	if (setting->value && !generic->has_value)
		return error_set(parser->err, -EINVAL, "%s takes no value",
				 generic->name);
	switch (generic->effect) {
	case NO_EFFECT:
		break;
	case MAY_BE_MISSING:
		mount->nofail = true;
		break;
	case WANTS_ATIME:
	case WANTS_NO_ATIME:
		mount->wants_atime = generic->effect == WANTS_ATIME;
		break;
	case REFUSED:
		return error_set(parser->err, -EINVAL,
				 "%s is not supported: %s", generic->name,
				 generic->reason);
	}
	return 0;
}

void config_offer_generic(struct suggestion *hint)
{
	for (size_t i = 0; i < ARRAY_SIZE(generics); i++)
		if (generics[i].effect != REFUSED)
			suggestion_offer(hint, generics[i].name);
}
