#include "gpu.h"

#include <stdexcept>
#include <string>

namespace {

void check(VkResult result, const char* what) {
  if (result < 0)
    throw std::runtime_error(std::string("cannot ") + what + ": VkResult " +
                             std::to_string(result));
}

template <typename Struct>
Struct blank(VkStructureType type) {
  Struct made{};
  made.sType = type;
  return made;
}

uint32_t compute_family_of(VkPhysicalDevice device) {
  uint32_t count = 0;
  vkGetPhysicalDeviceQueueFamilyProperties(device, &count, nullptr);
  std::vector<VkQueueFamilyProperties> families(count);
  vkGetPhysicalDeviceQueueFamilyProperties(device, &count, families.data());
  for (uint32_t i = 0; i < count; ++i) {
    if (families[i].queueFlags & VK_QUEUE_COMPUTE_BIT) return i;
  }
  throw std::runtime_error("the device has no queue for compute shaders");
}

uint32_t shared_memory_type_of(VkPhysicalDevice device, uint32_t allowed) {
  constexpr VkMemoryPropertyFlags kWanted =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  VkPhysicalDeviceMemoryProperties memory;
  vkGetPhysicalDeviceMemoryProperties(device, &memory);
  for (uint32_t i = 0; i < memory.memoryTypeCount; ++i) {
    if ((allowed >> i & 1) && (memory.memoryTypes[i].propertyFlags & kWanted) == kWanted) return i;
  }
  throw std::runtime_error("the device has no memory that the CPU sees");
}

}  // namespace

Gpu::Gpu(size_t bytes) {
  open_device();
  make_buffer(bytes);
  bind_buffer();
}

Gpu::~Gpu() {
  for (VkPipeline pipeline : pipelines_) vkDestroyPipeline(device_, pipeline, nullptr);
  vkDestroyPipelineLayout(device_, layout_, nullptr);
  vkDestroyDescriptorPool(device_, set_pool_, nullptr);
  vkDestroyDescriptorSetLayout(device_, set_layout_, nullptr);
  vkDestroyBuffer(device_, buffer_, nullptr);
  vkFreeMemory(device_, memory_, nullptr);
  vkDestroyCommandPool(device_, command_pool_, nullptr);
  vkDestroyDevice(device_, nullptr);
  vkDestroyInstance(instance_, nullptr);
}

void Gpu::open_device() {
  const auto instance = blank<VkInstanceCreateInfo>(VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO);
  check(vkCreateInstance(&instance, nullptr, &instance_),
        "find a Vulkan driver (mesa-vulkan-drivers has one for the CPU)");
  uint32_t count = 1;
  check(vkEnumeratePhysicalDevices(instance_, &count, &physical_), "list the devices");
  if (count == 0) throw std::runtime_error("there is no Vulkan device");

  const float priority = 1;
  auto queue = blank<VkDeviceQueueCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO);
  queue.queueFamilyIndex = compute_family_of(physical_);
  queue.queueCount = 1;
  queue.pQueuePriorities = &priority;
  auto device = blank<VkDeviceCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO);
  device.queueCreateInfoCount = 1;
  device.pQueueCreateInfos = &queue;
  check(vkCreateDevice(physical_, &device, nullptr, &device_), "open the device");
  vkGetDeviceQueue(device_, queue.queueFamilyIndex, 0, &queue_);

  auto pool = blank<VkCommandPoolCreateInfo>(VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO);
  pool.flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT;
  pool.queueFamilyIndex = queue.queueFamilyIndex;
  check(vkCreateCommandPool(device_, &pool, nullptr, &command_pool_), "make a command pool");
  auto commands =
      blank<VkCommandBufferAllocateInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO);
  commands.commandPool = command_pool_;
  commands.commandBufferCount = 1;
  check(vkAllocateCommandBuffers(device_, &commands, &commands_), "make a command buffer");
}

void Gpu::make_buffer(size_t bytes) {
  auto buffer = blank<VkBufferCreateInfo>(VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO);
  buffer.size = bytes;
  buffer.usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT;
  check(vkCreateBuffer(device_, &buffer, nullptr, &buffer_), "make a buffer");
  VkMemoryRequirements needs;
  vkGetBufferMemoryRequirements(device_, buffer_, &needs);
  auto memory = blank<VkMemoryAllocateInfo>(VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO);
  memory.allocationSize = needs.size;
  memory.memoryTypeIndex = shared_memory_type_of(physical_, needs.memoryTypeBits);
  check(vkAllocateMemory(device_, &memory, nullptr, &memory_), "allocate memory");
  check(vkBindBufferMemory(device_, buffer_, memory_, 0), "give the buffer its memory");
  check(vkMapMemory(device_, memory_, 0, VK_WHOLE_SIZE, 0, &mapped_), "map the memory");
}

void Gpu::bind_buffer() {
  constexpr VkDescriptorType kType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
  const VkDescriptorSetLayoutBinding binding{0, kType, 1, VK_SHADER_STAGE_COMPUTE_BIT, nullptr};
  auto set_layout =
      blank<VkDescriptorSetLayoutCreateInfo>(VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO);
  set_layout.bindingCount = 1;
  set_layout.pBindings = &binding;
  check(vkCreateDescriptorSetLayout(device_, &set_layout, nullptr, &set_layout_), "lay out a set");

  const VkDescriptorPoolSize size{kType, 1};
  auto pool = blank<VkDescriptorPoolCreateInfo>(VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO);
  pool.maxSets = pool.poolSizeCount = 1;
  pool.pPoolSizes = &size;
  check(vkCreateDescriptorPool(device_, &pool, nullptr, &set_pool_), "make a pool of sets");
  auto set = blank<VkDescriptorSetAllocateInfo>(VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO);
  set.descriptorPool = set_pool_;
  set.descriptorSetCount = 1;
  set.pSetLayouts = &set_layout_;
  check(vkAllocateDescriptorSets(device_, &set, &set_), "make a set");

  const VkDescriptorBufferInfo whole{buffer_, 0, VK_WHOLE_SIZE};
  auto write = blank<VkWriteDescriptorSet>(VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET);
  write.dstSet = set_;
  write.descriptorCount = 1;
  write.descriptorType = kType;
  write.pBufferInfo = &whole;
  vkUpdateDescriptorSets(device_, 1, &write, 0, nullptr);

  const VkPushConstantRange constant{VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(uint32_t)};
  auto layout = blank<VkPipelineLayoutCreateInfo>(VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO);
  layout.setLayoutCount = layout.pushConstantRangeCount = 1;
  layout.pSetLayouts = &set_layout_;
  layout.pPushConstantRanges = &constant;
  check(vkCreatePipelineLayout(device_, &layout, nullptr, &layout_), "lay out a pipeline");
}

VkPipeline Gpu::compile(std::span<const uint32_t> spirv) {
  auto shader = blank<VkShaderModuleCreateInfo>(VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO);
  shader.codeSize = spirv.size_bytes();
  shader.pCode = spirv.data();
  auto pipeline =
      blank<VkComputePipelineCreateInfo>(VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO);
  pipeline.stage.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO;
  pipeline.stage.stage = VK_SHADER_STAGE_COMPUTE_BIT;
  pipeline.stage.pName = "main";
  pipeline.layout = layout_;
  check(vkCreateShaderModule(device_, &shader, nullptr, &pipeline.stage.module), "load a shader");
  const VkResult result = vkCreateComputePipelines(device_, VK_NULL_HANDLE, 1, &pipeline, nullptr,
                                                   &pipelines_.emplace_back());
  vkDestroyShaderModule(device_, pipeline.stage.module, nullptr);
  check(result, "compile a shader");
  return pipelines_.back();
}

void Gpu::dispatch(VkPipeline pipeline, uint32_t workgroups, uint32_t constant) {
  const auto begin = blank<VkCommandBufferBeginInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO);
  check(vkBeginCommandBuffer(commands_, &begin), "begin the commands");
  vkCmdBindPipeline(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
  vkCmdBindDescriptorSets(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, layout_, 0, 1, &set_, 0,
                          nullptr);
  vkCmdPushConstants(commands_, layout_, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof constant,
                     &constant);
  vkCmdDispatch(commands_, workgroups, 1, 1);
  // Waiting for the queue does not by itself let the CPU or the next shader see the writes.
  auto written = blank<VkMemoryBarrier>(VK_STRUCTURE_TYPE_MEMORY_BARRIER);
  written.srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT;
  written.dstAccessMask =
      VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_HOST_READ_BIT;
  vkCmdPipelineBarrier(commands_, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                       VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                       &written, 0, nullptr, 0, nullptr);
  check(vkEndCommandBuffer(commands_), "end the commands");

  auto submit = blank<VkSubmitInfo>(VK_STRUCTURE_TYPE_SUBMIT_INFO);
  submit.commandBufferCount = 1;
  submit.pCommandBuffers = &commands_;
  check(vkQueueSubmit(queue_, 1, &submit, VK_NULL_HANDLE), "submit the commands");
  check(vkQueueWaitIdle(queue_), "finish the commands");
}
