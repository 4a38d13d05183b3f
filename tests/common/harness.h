#pragma once

// All that an integration test needs, in namespace exec_server::test.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/common/bytes.h"
#include "tests/common/certificates.h"
#include "tests/common/http_client.h"
#include "tests/common/origin.h"
#include "tests/common/rpc_client.h"
#include "tests/common/scene.h"
#include "tests/common/server.h"
#include "tests/common/sockets.h"
#include "tests/common/temp_dir.h"
#include "tests/common/websocket.h"
