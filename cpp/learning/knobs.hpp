#pragma once
#include <map>
#include <string>
namespace fastklr {
inline double& knob(const std::string& name, double value = 0) {
  static std::map<std::string, double> knobs;
  return knobs.try_emplace(name, value).first->second;
}
}
