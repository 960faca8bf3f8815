export function render({model}) {
  const [frame, legend, input] = ["fieldset", "legend", "input"].map(tag => document.createElement(tag))
  const [min, max] = model.bounds
  Object.assign(input, {type: "number"}, model.bounds.length ? {min, max, step: model.step} : {step: "any"})
  frame.append(legend, input)

  function show() {
    legend.textContent = input.ariaLabel = model.label
    input.value = model.value
  }
  input.addEventListener("change", () => {
    const typed = input.valueAsNumber
    if (Number.isFinite(typed)) {
      model.value = model.bounds.length ? Math.min(Math.max(Math.round(typed), min), max) : typed
    }
    show()
  })
  model.on(["value", "label"], show)
  show()
  return frame
}
