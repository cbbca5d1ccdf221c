// Each view's URL. It lies after the `#`, so it holds under any path and any proxy.
import {queryString} from './api.js';

/**
 * @param {string[]} path
 * @param {Query} [query]
 */
export function href(path, query = {}) {
    return `#/${path.map(encodeURIComponent).join('/')}${queryString(query)}`;
}

/** @param {string} segment */
function decode(segment) {
    try {
        return decodeURIComponent(segment);
    } catch {
        return segment;  // typed by hand, with a bare %
    }
}

/** @returns {Route} */
export function currentRoute() {
    const [path, ...query] = location.hash.slice(1).split('?');
    return {
        path: path.split('/').filter(Boolean).map(decode),
        query: Object.fromEntries(new URLSearchParams(query.join('?').replaceAll('+', '%2B'))),
    };
}

/**
 * What narrows a list: the query, without the page and what is counted.
 * @param {Route} route
 */
export function filtersOf({query}) {
    return Object.fromEntries(Object.entries(query).filter(([name]) => !['after', 'trail', 'by'].includes(name)));
}

/**
 * The first page of the same view, with other filters.
 * @type {(route: Route, changes: Query) => string}
 */
export function refined({path, query}, changes) {
    return href(path, {...query, after: null, trail: null, ...changes});
}
