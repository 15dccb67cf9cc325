// SPDX-License-Identifier: GPL-2.0
#include "user/doctor/doctor.h"

#include "user/cli/tool.h"

static int run_doctor(const struct args *args, struct error *err)
{
	const struct doctor_request request = {
		.load = tool_find_config,
		.operand = args->operand[0],
		.mount_options = args->mount_options,
		.json = args->option[OPT_JSON],
	};

	if (config_check_options(args->mount_options, err))
		return -EUSAGE;
	if (*args->mount_options && !request.operand)
		return error_set(err, -EUSAGE, "-o needs CONFIG");
	return doctor_run(&request, err);
}

const struct command doctor_command = {
	.name = "doctor",
	.operands = { "[CONFIG]" },
	.options = OPT(MOUNT_OPTIONS) | OPT(JSON) | OPT(VERBOSE),
	.summary = "find what keeps this host or a cluster from working",
	.details =
		"Checks the kernel, the modules, the RDMA devices and the memlock limit, and\n"
		"with CONFIG the metadata and every path to every server, for a mount with the\n"
		"options of -o. Each finding names the cause and the remedy. It changes nothing,\n"
		"and its status is 0 only if the cluster can be used in full.\n",
	.run = run_doctor,
};
