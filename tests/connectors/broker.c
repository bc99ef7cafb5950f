#include "broker.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAUSE_US = 10000, MOST_PAUSES = 6000 };

static struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons((uint16_t)port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

// The socket stays bound, so that nobody else is given the port while the broker is down. The broker can bind it too.
int broker_port(broker *self)
{
    struct sockaddr_in address = loopback(0);
    const int descriptor = self->port ? -1 : socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return self->port;
    if (setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(descriptor, (struct sockaddr *)&address, sizeof address) == 0 &&
        getsockname(descriptor, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0)
        self->port = ntohs(address.sin_port);
    else
        close(descriptor);
    return self->port;
}

int broker_connect(const broker *self)
{
    const struct sockaddr_in address = loopback(self->port);
    const int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0 || connect(descriptor, (const struct sockaddr *)&address, sizeof address) == 0)
        return descriptor;
    close(descriptor);
    return -1;
}

// Under root, Mosquitto would become another user, who can neither read the folder nor get the signal.
static bool configure(const broker *self, const char *settings)
{
    FILE *file = fopen("broker.conf", "w");
    if (!file)
        return false;
    if (self->is_nats)
        (void)fprintf(file, "listen: \"127.0.0.1:%d\"\n%s\n", self->port, settings);
    else
        (void)fprintf(file, "user root\nmax_queued_messages 1000000\nlistener %d 127.0.0.1\n%s\n", self->port,
                      settings);
    return fclose(file) == 0;
}

static _Noreturn void become_broker(const broker *self, const char *settings, pid_t parent)
{
    const char *program = self->is_nats ? "nats-server" : "mosquitto";
    const int log = chdir(self->folder) == 0 ? open("broker.log", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : -1;
    if (log >= 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent && configure(self, settings) &&
        dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0) {
        execlp(program, program, "-c", "broker.conf", NULL);
        execl(self->is_nats ? "/usr/sbin/nats-server" : "/usr/sbin/mosquitto", program, "-c", "broker.conf", NULL);
    }
    _exit(127);
}

const char *broker_start(broker *self, const char *settings)
{
    const pid_t parent = getpid();
    if (!broker_port(self) || (self->pid = fork()) < 0)
        return "there is no port or no process for a broker";
    if (!self->pid)
        become_broker(self, settings, parent);
    for (int pauses = 0; pauses < MOST_PAUSES; pauses++) {
        const int descriptor = broker_connect(self);
        if (descriptor >= 0)
            return close(descriptor), NULL;
        if (waitpid(self->pid, NULL, WNOHANG)) {
            self->pid = 0;
            break;
        }
        usleep(PAUSE_US);
    }
    return "the broker did not start; it needs: apt-get install mosquitto nats-server";
}

void broker_stop(broker *self)
{
    if (self->pid > 0 && kill(self->pid, SIGKILL) == 0)
        waitpid(self->pid, NULL, 0);
    self->pid = 0;
}
