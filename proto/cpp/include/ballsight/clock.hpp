// This process's clock, and how it relates to the service's.
#pragma once

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>

#include "message.hpp"

namespace ballsight {

inline std::int64_t monotonic_ns() noexcept {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// The same name as the Python side gives CLOCK_MONOTONIC; containers share it unless a time namespace shifts it.
inline std::string clock_id() {
  std::string boot, name, seconds = "0", nanoseconds = "0";
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  std::ifstream("/proc/self/timens_offsets") >> name >> seconds >> nanoseconds;
  std::uint32_t crc = ~0u;
  for (unsigned char byte : seconds + " " + nanoseconds) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320u : 0);
  }
  char digits[9];
  std::snprintf(digits, sizeof digits, "%08x", ~crc);
  return "monotonic:" + boot + ":" + digits;
}

// One round trip. The service read its clock at some instant within it, so the bound needs no symmetry.
struct Offset {
  static constexpr std::int64_t kMaxErrorNs = 5'000'000;
  static constexpr std::int64_t kDriftOneIn = 2000;  // 500 ppm, the most that NTP slews a clock

  Text clock_id;
  std::int64_t offset_ns = 0;  // the service's clock less ours
  std::int64_t half_trip_ns = 0, t_ns = 0;

  std::int64_t error_ns(std::int64_t now_ns) const noexcept { return half_trip_ns + std::abs(now_ns - t_ns) / kDriftOneIn; }

  // Whether this is still the tighter of the two, and they can both be right.
  bool beats(const Offset& newer) const noexcept {
    const std::int64_t bound_ns = error_ns(newer.t_ns);
    return clock_id == newer.clock_id.view() && bound_ns < newer.half_trip_ns &&
           std::abs(newer.offset_ns - offset_ns) <= bound_ns + newer.half_trip_ns;
  }
};

}  // namespace ballsight
