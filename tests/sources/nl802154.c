/* Preloaded into the real iwpan, in place of a kernel with nl802154.
 *
 * Writes the generic netlink payload of the request to the file $NL802154_REQUEST_PATH, and reports success.
 * Without that variable, the request fails with EPERM.
 */
#include <errno.h>
#include <linux/netlink.h>
#include <stdio.h>
#include <stdlib.h>

/* Weak, because the parent processes of iwpan do not link libnl. */
extern struct nlmsghdr *nlmsg_hdr(void *message) __attribute__((weak));

int genl_ctrl_resolve(void *socket, const char *family_name) {
    return NLMSG_MIN_TYPE;
}

int nl_send_auto_complete(void *socket, void *message) {
    const char *path = getenv("NL802154_REQUEST_PATH");
    if (path == NULL) {
        return -EPERM;
    }
    struct nlmsghdr *header = nlmsg_hdr(message);
    FILE *file = fopen(path, "w");
    fwrite(NLMSG_DATA(header), 1, header->nlmsg_len - NLMSG_HDRLEN, file);
    exit(fclose(file));
}
