// Exact values with their counts, such as the versions that run. Each leads to its instances.
import {h} from './dom.js';
import {blank, card, choice, meter, share} from './parts.js';
import {refined} from './routes.js';
import {number} from './words.js';

const METADATA = 'metadata.';
export const VERSION = `${METADATA}version`;

/** @type {Record<string, string>} */
const TITLES = {
    app: 'Applications',
    host: 'Hosts',
    zone: 'Zones',
    [VERSION]: 'Versions'
};

/** @param {string} field */
function titleOf(field) {
    return TITLES[field] || field.replace(METADATA, '');
}

/** @type {(field: Field, route: Route) => Child} */
function valueList({name, values, others, without}, route) {
    /** @type {(value: string) => Query} */
    const narrowing = value => name === 'host' ? {q: `${route.query.q || ''} host=${value}`.trim()} : {[name]: value};
    const rows = values.map(each => h('li',
                                [
                                    each.value ? h('a.name.clipped', each.value,
                                                     {href: refined(route, narrowing(each.value)), title: each.value})
                                               : h('span.hint', 'empty'),
                                    meter(each, 80),
                                    h('span.figure', [share(each), h('small', ' up')]),
                                ],
                                {'data-key': each.value}));
    const rest = [others > 0 && `${number(others)} with other values`, without > 0 && `${number(without)} with none`];
    return [h('ul.values', rows), rest.some(Boolean) && h('p.note', rest.filter(Boolean).join(', '))];
}

/**
 * Nothing, if no instance has a value.
 * @type {(field: Field, route: Route) => Child}
 */
export function countsCard(field, route) {
    return field.values.length > 0 && card(titleOf(field.name), valueList(field, route));
}

/**
 * With a choice of what to count: the usual fields, and the metadata of the instances on the screen.
 * @type {(field: Field, route: Route, instances: Instance[]) => Child}
 */
export function chosenCountsCard(field, route, instances) {
    // The API takes a comma for the start of another field.
    const keys = instances.flatMap(each => Object.keys(each.metadata)).filter(key => !/,|^zone$/.test(key));
    const names = new Set([VERSION, 'app', 'host', field.name, ...keys.sort().map(key => METADATA + key)]);
    const options = [...names].slice(0, 50).map(name => /** @type {[string, string]} */ ([name, titleOf(name)]));
    const chooser = h('form', choice('by', field.name, options, {'aria-label': 'Count by'}));
    return card(
        'Count by', field.values.length > 0 ? valueList(field, route) : blank('No instance has that.'), chooser);
}
