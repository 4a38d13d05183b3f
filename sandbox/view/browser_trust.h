#pragma once

#include "sandbox/environment.h"
#include "sandbox/view/file_view.h"

namespace exec_server::client {

// Makes Chromium and Firefox trust the CA in the view's RunFolder. They read no variable for that.
void make_browsers_trust(FileView& view, VariableChanges& variables);

}  // namespace exec_server::client
