#include "sandbox/process/job_control.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "sandbox/process/signal_set.h"
#include "sandbox/system_call.h"

namespace exec_server::client {
namespace {

UniqueFd divert_signals() {
  const sigset_t signals = signals_for_the_command();
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return UniqueFd(must(::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), "watch signals"));
}

}  // namespace

JobControl::JobControl(EventLoop& loop, Sandbox& sandbox, std::function<void(int)> on_end)
    : sandbox_(sandbox),
      on_end_(std::move(on_end)),
      terminal_(::open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK)),
      was_in_foreground_(::tcgetpgrp(terminal_.get()) == ::getpgrp()),
      signals_(divert_signals()),
      signal_watch_(loop, signals_.get(),
                    [this] {
                      take_signals();
                      signal_watch_.wait();
                    }),
      event_watch_(loop, sandbox.events().descriptor(), [this] { take_events(); }) {
  signal_watch_.wait();
  event_watch_.wait();
}

void JobControl::take_signals() {
  for (signalfd_siginfo signal{}; ::read(signals_.get(), &signal, sizeof signal) > 0;) {
    const auto number = static_cast<int>(signal.ssi_signo);
    const bool is_from_kernel = signal.ssi_code == SI_KERNEL;
    const bool is_our_wake_up = number == SIGCONT && signal.ssi_code > 0 && !is_from_kernel;
    // These two come from the kernel to one process: at a hang-up, and from an inherited timer.
    const bool is_from_terminal = is_from_kernel && number != SIGHUP && number != SIGALRM;
    if (!is_our_wake_up) sandbox_.pass_on(number, is_from_terminal);
  }
}

void JobControl::take_events() {
  int stop_signal = 0;
  while (sandbox_.events().is_readable()) {
    const auto event = sandbox_.events().receive();
    // If the init was killed, so was the command.
    const int status = event ? event->number : W_EXITCODE(0, SIGKILL);
    if (WIFEXITED(status) || WIFSIGNALED(status)) {
      take_terminal_back();
      return on_end_(status);
    }
    stop_signal = WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
  }
  if (stop_signal != 0) stop_like_the_command(stop_signal);
  event_watch_.wait();
}

// Someone may continue or kill the command alone. So while we are stopped, the kernel is to send
// us SIGCONT with the next event. SIGCONT also discards a stop signal that is still pending, which
// is why we raise one that can be blocked, and unblock it last.
void JobControl::stop_like_the_command(int signal) {
  if (signal == SIGSTOP) signal = SIGTSTP;
  const sigset_t stop = signal_set({signal});
  const int events = sandbox_.events().descriptor();
  const int flags = ::fcntl(events, F_GETFL);
  take_signals();
  ::raise(signal);
  ::fcntl(events, F_SETOWN, ::getpid());
  ::fcntl(events, F_SETSIG, SIGCONT);
  ::fcntl(events, F_SETFL, flags | O_ASYNC);
  sandbox_.catch_up();
  if (sandbox_.events().is_readable()) {
    const timespec no_wait{};
    ::sigtimedwait(&stop, nullptr, &no_wait);
  } else {
    ::pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);
    ::pthread_sigmask(SIG_BLOCK, &stop, nullptr);
  }
  ::fcntl(events, F_SETFL, flags);
}

// An interactive shell gives the terminal back when it ends, but our process group has no number
// in the sandbox. A group outside it, such as our own shell's after `bg`, keeps the terminal.
void JobControl::take_terminal_back() {
  const pid_t holder = ::tcgetpgrp(terminal_.get());
  if (was_in_foreground_ && holder > 0 && ::kill(-holder, 0) != 0 && errno == ESRCH) {
    ::tcsetpgrp(terminal_.get(), ::getpgrp());
  }
}

int end_like_the_command(int status) {
  if (!WIFSIGNALED(status)) return WEXITSTATUS(status);
  const int signal = WTERMSIG(status);
  ::prctl(PR_SET_DUMPABLE, 0);  // a core of ours would replace the command's, and hold secrets
  std::signal(signal, SIG_DFL);
  const sigset_t fatal = signal_set({signal});
  ::pthread_sigmask(SIG_UNBLOCK, &fatal, nullptr);
  ::raise(signal);
  return 128 + signal;  // the first process of a container outlives its own signals
}

}  // namespace exec_server::client
