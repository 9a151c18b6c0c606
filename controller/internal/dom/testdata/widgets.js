// Widgets that we did not write. start(name) draws one group of them, which keep their values in `state`.
import { createElement as h } from 'react';
import { createRoot } from 'react-dom/client';
import { AutoComplete, Cascader, Checkbox, DatePicker, Input, InputNumber, Radio, Select, Slider, Switch, TreeSelect } from 'antd';
import ReactSelect from 'react-select';
import AsyncSelect from 'react-select/async';
import { AllCommunityModule, ModuleRegistry, createGrid } from 'ag-grid-community';
import { $getRoot, createEditor } from 'lexical';
import { registerRichText } from '@lexical/rich-text';
import Quill from 'quill';
import 'quill/dist/quill.snow.css';

const state = (window.state = {});
const box = () => document.body.appendChild(document.createElement('div'));
const items = (count) => Array.from({ length: count }, (_, i) => ({ label: `Item ${i}`, value: `v${i}` }));
const draw = (fields) => createRoot(box()).render(Object.entries(fields).map(([name, [type, props, read = (value) => value]]) =>
  h('div', { key: name, id: name + 'Field', style: { width: 400, margin: 4 } }, h(type, { 'aria-label': name, onChange: (value) => (state[name] = read(value)), ...props }))));

window.start = (name) => void ({
  antd() {
    const style = { width: 300 };
    const tree = [{ label: 'Fruit', title: 'Fruit', value: 'fruit', children: [{ label: 'Pear', title: 'Pear', value: 'pear' }] }];
    draw({
      single: [Select, { style, options: items(300), allowClear: true }],
      searched: [Select, { style, options: items(20000), showSearch: { optionFilterProp: 'label' } }],
      several: [Select, { style, options: items(60), mode: 'multiple', defaultValue: ['v1', 'v50'] }],
      tree: [TreeSelect, { style, treeData: tree, treeDefaultExpandAll: true }],
      cascade: [Cascader, { style, options: tree }],
      suggested: [AutoComplete, { style, options: items(3) }],
      day: [DatePicker, {}, (day) => day.format('YYYY-MM-DD')],
      amount: [InputNumber, {}],
      code: [Input.OTP, {}],
      on: [Switch, {}],
      agree: [Checkbox, {}, (event) => event.target.checked],
      plan: [Radio.Group, { options: ['Free', 'Paid'], optionType: 'button' }, (event) => event.target.value],
      level: [Slider, { ariaLabelForHandle: 'level', max: 10 }],
    });
  },
  reactSelect() {
    const value = (option) => option?.value ?? null;
    draw({
      single: [ReactSelect, { options: items(50), isClearable: true }, value],
      fixed: [ReactSelect, { options: items(50), isSearchable: false }, value],
      several: [ReactSelect, { options: items(50), isMulti: true, defaultValue: items(2) }, (options) => options.map(value)],
      remote: [AsyncSelect, { loadOptions: (text, give) => void setTimeout(give, 200, items(50).filter((item) => item.label.includes(text))) }, value],
    });
  },
  grid() {
    ModuleRegistry.registerModules([AllCommunityModule]);
    window.grid = createGrid(Object.assign(box(), { style: 'height:300px' }), {
      rowSelection: { mode: 'multiRow' },
      columnDefs: [{ field: 'name', editable: true, filter: true, floatingFilter: true }, { field: 'size', editable: true, cellEditor: 'agSelectCellEditor', cellEditorParams: { values: ['Small', 'Large'] } }],
      rowData: items(500).map((item) => ({ name: item.label, size: 'Small' })),
    });
  },
  richText() {
    const lexical = createEditor({ onError: reportError });
    lexical.setRootElement(Object.assign(box(), { contentEditable: true, ariaLabel: 'Lexical' }));
    registerRichText(lexical);
    const quill = new Quill(box(), { theme: 'snow' });
    quill.root.ariaLabel = 'Quill';
    Object.defineProperties(state, {
      Lexical: { get: () => lexical.read(() => $getRoot().getChildren().map((block) => block.getTextContent()).join('\n')) },
      Quill: { get: () => quill.getText().slice(0, -1) },
    });
  },
})[name]();
