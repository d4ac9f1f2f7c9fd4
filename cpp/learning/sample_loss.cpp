#include "learning/sample_loss.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "linalg/inverse.hpp"

namespace fastklr {
namespace {

constexpr size_t kStrip = kInverseBlock;

/// Rounding K to float32 perturbs A by about 2e-6, so noise of this size leaves A⁻¹ two digits.
constexpr double kLeastNoise = 1e-4;

/// Added to every entry of K. It is too small to matter, and keeps A⁻¹ clear of slow subnormals.
constexpr float kLeastEntry = 1e-5F;

/// The log-odds p/(1 - p) have the slope 4 at p = ½.
constexpr double kFirstSlope = 4;

/// The calibration takes this part of a Newton step, which averages it over a few samples.
constexpr double kCalibrationStep = 0.6;

/// out(c, i) = Σⱼ vectors(c, j) · matrix(j, i), for `count` vectors.
void multiply_vectors(const DenseMatrix<float>& vectors, size_t count,
                      const DenseMatrix<float>& matrix, float* out) {
  std::vector<const float*> lines(count);
  for (size_t c = 0; c < count; ++c) lines[c] = vectors[c];
  const size_t size = matrix.columns();
  simd::routines<float>().multiply({lines.data(), count, 1},
                                   {matrix[0], simd::kPanel, matrix.stride(), size, size}, out,
                                   matrix.stride(), false);
}

/// Pointers to `kStrip` columns of a matrix, for reading it as its transpose.
std::array<const float*, kStrip> columns_from(const DenseMatrix<float>& matrix, size_t first) {
  std::array<const float*, kStrip> columns{};
  for (size_t i = 0; i < kStrip; ++i) columns[i] = matrix[0] + first + i;
  return columns;
}

void scale_row(const float* values, size_t size, float factor, float* out) {
  for (size_t i = 0; i < size; ++i) out[i] = factor * values[i];
}

DenseMatrix<float> zeros_like(const DenseMatrix<float>& matrix) {
  return DenseMatrix<float>::zeros(matrix.rows(), matrix.columns());
}

}  // namespace

Sample::Sample(size_t rows, size_t coordinate_count, size_t code_count, size_t outputs)
    : rows(rows),
      coordinates(DenseMatrix<float>::zeros(coordinate_count, round_up(rows, kStrip))),
      codes(DenseMatrix<float>::zeros(code_count, coordinates.columns())),
      costs(zeros_like(codes)),
      targets(DenseMatrix<float>::zeros(outputs, coordinates.columns())),
      weights(rows) {}

SampleLoss::SampleLoss(const Sample& shape, bool laplacian, Vector class_shares)
    : laplacian_(laplacian),
      class_shares_(std::move(class_shares)),
      calibration_{kFirstSlope, {}},
      size_(shape.targets.columns()),
      kernel_(DenseMatrix<float>::zeros(size_, size_)),
      scaled_(shape.coordinates.rows() + shape.costs.rows(), size_),
      right_(DenseMatrix<float>::zeros(size_ + 2 * shape.targets.rows(), size_)),
      left_(zeros_like(right_)),
      pulls_(zeros_like(kernel_)),
      misses_(zeros_like(shape.targets)),
      slopes_(zeros_like(shape.targets)),
      gradient_{zeros_like(shape.coordinates), zeros_like(shape.costs)} {
  for (const double share : class_shares_) {
    const double other = class_shares_.size() == 1 ? 1 - share : 1;
    calibration_.offsets.push_back(std::log(std::max(share, 1e-9) / std::max(other, 1e-9)));
  }
}

std::optional<double> SampleLoss::evaluate(const Sample& sample, double noise, bool adapt) {
  fill_kernel(sample);
  for (size_t i = 0; i < size_; ++i) {
    const bool is_row = i < sample.rows;
    for (size_t j = 0; j < round_up(i + 1, kStrip); ++j)
      right_[i][j] = is_row ? kernel_[i][j] + kLeastEntry : 0;
    right_[i][i] += static_cast<float>(is_row ? noise / sample.weights[i] + kLeastNoise : 1);
  }
  if (!invert_lower(right_)) return std::nullopt;
  mirror_lower(right_);

  const size_t outputs = sample.targets.rows();
  for (size_t c = 0; c < outputs; ++c) {
    const auto mean = static_cast<float>(class_shares_.empty() ? 0 : class_shares_[c]);
    for (size_t i = 0; i < sample.rows; ++i) misses_[c][i] = sample.targets[c][i] - mean;
  }
  multiply_vectors(misses_, outputs, right_, right_[size_]);
  for (size_t c = 0; c < outputs; ++c) {
    for (size_t i = 0; i < sample.rows; ++i) misses_[c][i] = right_[size_ + c][i] / right_[i][i];
  }
  const double loss = class_shares_.empty() ? value_loss(sample) : class_loss(sample, adapt);
  if (!std::isfinite(loss)) return std::nullopt;
  pull_back(sample, noise);
  return loss;
}

/// Fills the strips of the lower triangle.
void SampleLoss::fill_kernel(const Sample& sample) {
  const size_t coordinates = sample.coordinates.rows();
  const size_t codes = sample.codes.rows();
  constexpr float kLog2e = std::numbers::log2e_v<float>;
  const float scale = laplacian_ ? kLog2e : std::sqrt(2 * kLog2e);
  for (size_t k = 0; k < coordinates; ++k)
    scale_row(sample.coordinates[k], size_, scale, scaled_[k]);
  for (size_t k = 0; k < codes; ++k)
    scale_row(sample.costs[k], size_, kLog2e, scaled_[coordinates + k]);
  const std::vector<float> no_norms(size_);
  for (size_t row = 0; row < size_; row += kStrip) {
    const simd::Block<float> tile{kernel_[row], kernel_.stride(), kStrip, row + kStrip};
    simd::routines<float>().pair_dense(
        laplacian_ ? simd::Pairing::absolute_difference : simd::Pairing::squared_difference,
        {columns_from(scaled_, row).data(), kStrip, scaled_.stride()},
        {scaled_[0], simd::kPanel, scaled_.stride(), coordinates, tile.columns}, tile.values,
        tile.stride, {});
    simd::active_level().sample.subtract_mismatches(sample.codes.view(0, 0, codes, size_),
                                                    scaled_.view(coordinates, 0, codes, size_), row,
                                                    tile);
    simd::routines<float>().exponential(tile, {no_norms.data(), no_norms.data()});
  }
}

double SampleLoss::value_loss(const Sample& sample) {
  const double total = sum(sample.weights);
  const double squares =
      sum_terms(sample.rows, [&](size_t i) { return sample.weights[i] * square(misses_[0][i]); });
  // The floor keeps a sample whose targets are all alike from magnifying its rounding errors.
  const double variance = squares / total + kLeastNoise;
  for (size_t i = 0; i < sample.rows; ++i)
    slopes_[0][i] = static_cast<float>(sample.weights[i] * misses_[0][i] / variance);
  return total * std::log(variance) / 2;
}

double SampleLoss::class_loss(const Sample& sample, bool adapt) {
  const size_t outputs = class_shares_.size();
  Vector predictions(outputs);
  Vector probabilities(outputs);
  // Fills both vectors for a row, and returns its cross-entropy.
  const auto classify = [&](size_t i) {
    double top = outputs == 1 ? 0 : -HUGE_VAL;
    double expected = 0;
    for (size_t c = 0; c < outputs; ++c) {
      predictions[c] = sample.targets[c][i] - class_shares_[c] - misses_[c][i];
      probabilities[c] = calibration_.slope * predictions[c] + calibration_.offsets[c];
      top = std::max(top, probabilities[c]);
      expected += sample.targets[c][i] * probabilities[c];
    }
    double total = outputs == 1 ? std::exp(-top) : 0;
    for (double& value : probabilities) total += value = std::exp(value - top);
    for (double& value : probabilities) value /= total;
    return top + std::log(total) - expected;
  };

  if (adapt) {
    // The curvatures start above 0, which holds back a step on a sample of one class.
    double gradient = 0;
    double curvature = 0.1;
    Vector offset_gradients(outputs);
    Vector offset_curvatures(outputs, 4.0);
    for (size_t i = 0; i < sample.rows; ++i) {
      classify(i);
      const double mean = dot(probabilities, predictions);
      curvature -= sample.weights[i] * square(mean);
      for (size_t c = 0; c < outputs; ++c) {
        const double error = sample.weights[i] * (probabilities[c] - sample.targets[c][i]);
        gradient += error * predictions[c];
        curvature += sample.weights[i] * probabilities[c] * square(predictions[c]);
        offset_gradients[c] += error;
        offset_curvatures[c] += sample.weights[i] * probabilities[c] * (1 - probabilities[c]);
      }
    }
    double& slope = calibration_.slope;
    slope = std::clamp(slope - kCalibrationStep * gradient / curvature,
                       std::max(slope / 2, kFirstSlope / 2), 2 * slope);
    for (size_t c = 0; c < outputs; ++c) {
      calibration_.offsets[c] -=
          kCalibrationStep * std::clamp(offset_gradients[c] / offset_curvatures[c], -1.0, 1.0);
    }
  }
  double loss = 0;
  for (size_t i = 0; i < sample.rows; ++i) {
    loss += sample.weights[i] * classify(i);
    for (size_t c = 0; c < outputs; ++c) {
      slopes_[c][i] = static_cast<float>(sample.weights[i] * calibration_.slope *
                                         (sample.targets[c][i] - probabilities[c]));
    }
  }
  return loss;
}

void SampleLoss::pull_back(const Sample& sample, double noise) {
  const size_t outputs = sample.targets.rows();
  for (size_t i = 0; i < sample.rows; ++i) {
    float factor = 0;
    for (size_t c = 0; c < outputs; ++c) factor += (slopes_[c][i] /= right_[i][i]) * misses_[c][i];
    scale_row(right_[i], size_, factor, left_[i]);
  }
  multiply_vectors(slopes_, outputs, right_, right_[size_ + outputs]);
  for (size_t c = 0; c < outputs; ++c) {
    scale_row(right_[size_ + outputs + c], size_, -0.5F, left_[size_ + c]);
    scale_row(right_[size_ + c], size_, -0.5F, left_[size_ + outputs + c]);
  }

  // ∂L/∂A is leftᵀ·right. A distance enters A twice, as -K times its change.
  gradient_.log_noise = 0;
  for (size_t row = 0; row < size_; row += kStrip) {
    simd::routines<float>().multiply(
        {columns_from(left_, row).data(), kStrip, left_.stride()},
        {right_[0], simd::kPanel, right_.stride(), right_.rows(), row + kStrip}, pulls_[row],
        pulls_.stride(), false);
    for (size_t i = row; i < std::min(row + kStrip, sample.rows); ++i) {
      gradient_.log_noise += pulls_[i][i] * noise / sample.weights[i];
      for (size_t j = 0; j <= i; ++j) pulls_[i][j] *= -2 * kernel_[i][j];
    }
  }
  mirror_lower(pulls_);
  const auto sum_contrasts = [&](simd::Contrast contrast, const DenseMatrix<float>& features,
                                 DenseMatrix<float>& out) {
    simd::active_level().sample.sum_contrasts(contrast, pulls_.view(0, 0, sample.rows, size_),
                                              features.view(0, 0, features.rows(), size_),
                                              {out[0], out.stride(), out.rows(), size_});
  };
  sum_contrasts(simd::Contrast::mismatch, sample.codes, gradient_.costs);
  DenseMatrix<float>& coordinates = gradient_.coordinates;
  sum_contrasts(laplacian_ ? simd::Contrast::sign : simd::Contrast::difference, sample.coordinates,
                coordinates);
  for (size_t k = 0; k < coordinates.rows() && !laplacian_; ++k)
    scale_row(coordinates[k], size_, 2, coordinates[k]);
}

}  // namespace fastklr
