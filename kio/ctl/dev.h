/* SPDX-License-Identifier: GPL-2.0 */
#ifndef KIO_CTL_DEV_H
#define KIO_CTL_DEV_H

int kio_dev_init(void);
void kio_dev_exit(void);

#endif
