// As little of Vulkan as compute shaders need: one queue, and one buffer that the CPU also sees.
#pragma once

#include <vulkan/vulkan.h>

#include <span>
#include <vector>

// Whatever fails throws std::runtime_error.
class Gpu {
 public:
  explicit Gpu(size_t bytes);
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu();

  void* memory() const { return mapped_; }

  // The shader has the buffer at binding 0, and one uint as its push constant.
  VkPipeline compile(std::span<const uint32_t> spirv);

  // Returns once the work is done, so that markers around it see all of it.
  void dispatch(VkPipeline pipeline, uint32_t workgroups, uint32_t constant);

 private:
  void open_device();
  void make_buffer(size_t bytes);
  void bind_buffer();

  VkInstance instance_{};
  VkPhysicalDevice physical_{};
  VkDevice device_{};
  VkQueue queue_{};
  VkCommandPool command_pool_{};
  VkCommandBuffer commands_{};
  VkBuffer buffer_{};
  VkDeviceMemory memory_{};
  void* mapped_ = nullptr;
  VkDescriptorSetLayout set_layout_{};
  VkDescriptorPool set_pool_{};
  VkDescriptorSet set_{};
  VkPipelineLayout layout_{};
  std::vector<VkPipeline> pipelines_;
};
